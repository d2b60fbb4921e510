! Prints two lines and is killed.
program killed
  use mpi_f08
  print '(a)', 'one'
  call MPI_Init()
  print '(a)', 'two'
  call kill(getpid(), 9)
end program
