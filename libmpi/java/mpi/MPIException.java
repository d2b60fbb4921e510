package mpi;

/** An error of MPI. */
public final class MPIException extends Exception {
    private static final long serialVersionUID = 1;

    private final int code, errorClass;

    public MPIException(String message) { this(MPI.ERR_OTHER, message); }

    public MPIException(Throwable cause) {
        super(cause);
        code = errorClass = MPI.ERR_OTHER;
    }

    MPIException(int errorClass, String message) { this(errorClass, errorClass, message); }

    private MPIException(int code, int errorClass, String message) {
        super(message);
        this.code = code;
        this.errorClass = errorClass;
    }

    /** Describes what a C function has returned. */
    static MPIException of(int code) {
        try (Call c = Call.anytime()) {
            long errorClass = c.word(0), text = c.allocateShort(Native.MPI_MAX_ERROR_STRING);
            if (Native.Error_class(code, errorClass) != MPI.SUCCESS) return new MPIException(code, MPI.ERR_UNKNOWN, "error " + code);
            Native.Error_string(code, text, c.word(0));
            return new MPIException(code, Memory.getInt(errorClass), Memory.getString(text));
        }
    }

    public int getErrorCode() { return code; }
    public int getErrorClass() { return errorClass; }
}
