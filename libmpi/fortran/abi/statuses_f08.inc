! mpi_f08 shares its statuses with the other bindings.
      include 'statuses.inc'
