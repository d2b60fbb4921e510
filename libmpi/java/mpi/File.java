package mpi;

import static mpi.Call.Use.*;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A file that the ranks of a communicator have opened together. */
public final class File {
    /** A split collective that has begun, and the address that its buffer has for C. */
    private record Split(Call call, long address) {}

    /** One of the C functions that end a split collective. */
    private interface End {
        int call(long file, long buffer, long status);
    }

    /** Keeps their buffers alive, even if the program drops the file. */
    private static final Map<File, Split> SPLITS = new ConcurrentHashMap<>();

    private long handle;
    private FileView view = new FileView(0, MPI.BYTE, MPI.BYTE, "native");

    public File(Comm comm, String filename, int amode) throws MPIException { this(comm, filename, amode, MPI.INFO_NULL); }

    public File(Comm comm, String filename, int amode, Info info) throws MPIException { handle = open(comm, filename, amode, info); }

    public FileView getView() { return view; }

    public void setView(long disp, Datatype etype, Datatype filetype, String datarep) throws MPIException {
        setView(disp, etype, filetype, datarep, MPI.INFO_NULL);
    }

    public void setView(long disp, Datatype etype, Datatype filetype, String datarep, Info info) throws MPIException {
        changeView(disp, etype, filetype, datarep, info);
        view = new FileView(disp, etype, filetype, datarep);
    }

    /** Counts in the same unit as Datatype.getExtent. */
    public int getTypeExtent(Datatype type) throws MPIException { return type.inUnits(typeExtent(type)); }

    public void callErrhandler(int code) throws MPIException {
        try (Call c = Call.blocking()) {
            getErrhandler().called(c, Native.File_call_errhandler(handle, code), code);
        }
    }

    public void readAllBegin(Object buf, int count, Datatype type) throws MPIException {
        begin(RECEIVE, buf, count, type, (address, n) -> Native.File_read_all_begin(handle, address, n, type.handle));
    }

    public void readAtAllBegin(long offset, Object buf, int count, Datatype type) throws MPIException {
        begin(RECEIVE, buf, count, type, (address, n) -> Native.File_read_at_all_begin(handle, offset, address, n, type.handle));
    }

    public void readOrderedBegin(Object buf, int count, Datatype type) throws MPIException {
        begin(RECEIVE, buf, count, type, (address, n) -> Native.File_read_ordered_begin(handle, address, n, type.handle));
    }

    public Status readAllEnd(Object buf) throws MPIException { return end(Native::File_read_all_end); }
    public Status readAtAllEnd(Object buf) throws MPIException { return end(Native::File_read_at_all_end); }
    public Status readOrderedEnd(Object buf) throws MPIException { return end(Native::File_read_ordered_end); }

    public void writeAllBegin(Object buf, int count, Datatype type) throws MPIException {
        begin(READ, buf, count, type, (address, n) -> Native.File_write_all_begin(handle, address, n, type.handle));
    }

    public void writeAtAllBegin(long offset, Object buf, int count, Datatype type) throws MPIException {
        begin(READ, buf, count, type, (address, n) -> Native.File_write_at_all_begin(handle, offset, address, n, type.handle));
    }

    public void writeOrderedBegin(Object buf, int count, Datatype type) throws MPIException {
        begin(READ, buf, count, type, (address, n) -> Native.File_write_ordered_begin(handle, address, n, type.handle));
    }

    public Status writeAllEnd(Object buf) throws MPIException { return end(Native::File_write_all_end); }
    public Status writeAtAllEnd(Object buf) throws MPIException { return end(Native::File_write_at_all_end); }
    public Status writeOrderedEnd(Object buf) throws MPIException { return end(Native::File_write_ordered_end); }

    private interface Begin {
        int call(long address, int count);
    }

    private void begin(Call.Use use, Object buf, int count, Datatype type, Begin function) throws MPIException {
        Call call = Call.split();
        long address = call.agreedBuffer(() -> function.call(0, -1), use, "buf", buf, count, type);
        int code = function.call(address, count);
        if (code != MPI.SUCCESS) {
            call.close();
            throw MPIException.of(code);
        }
        SPLITS.put(this, new Split(call, address));
    }

    private Status end(End function) throws MPIException {
        MPI.requireRunning();
        Split split = SPLITS.get(this);
        Call call = split == null ? Call.split() : split.call;
        long status = call.status();
        int code = function.call(handle, split == null ? 0 : split.address, status);
        // After an error, such as the wrong kind of end, the operation may still be using its memory.
        call.finish(code);
        try (call) {
            SPLITS.remove(this);
            return new Status(status);
        }
    }
}
