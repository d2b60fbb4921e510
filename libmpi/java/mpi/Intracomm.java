package mpi;

import static mpi.Call.Use.*;

import java.util.Arrays;

/** A communicator of one group. */
public class Intracomm extends Comm {
    Intracomm(long handle) { super(handle); }

    @Override Intracomm wrap(long handle) { return new Intracomm(handle); }
    @Override public Intracomm clone() { return (Intracomm) super.clone(); }
    @Override public Intracomm dup() throws MPIException { return (Intracomm) super.dup(); }
    @Override public Intracomm iDup() throws MPIException { return (Intracomm) super.iDup(); }
    @Override public Intracomm dupWithInfo(Info info) throws MPIException { return (Intracomm) super.dupWithInfo(info); }

    public Intracomm splitType(int type, int key, Info info) throws MPIException {
        return splitByType(type == TYPE_SHARED ? Native.MPI_COMM_TYPE_SHARED : type, key, info);
    }

    /** Argv and errcodes may be null. */
    public Intercomm spawn(String command, String[] argv, int maxprocs, Info info, int root, int[] errcodes) throws MPIException {
        fill(errcodes, Integer.MAX_VALUE, MPI.ERR_SPAWN);
        return started(start(command, argv, maxprocs, info, root), errcodes);
    }

    public Intercomm spawnMultiple(String[] commands, String[][] argvs, int[] maxprocs, Info[] infos, int root, int[] errcodes) throws MPIException {
        fill(errcodes, Integer.MAX_VALUE, MPI.ERR_SPAWN);
        return started(start(commands, argvs, maxprocs, infos, root), errcodes);
    }

    /** C does not get the array of codes, since only the root knows how long that has to be. */
    private static Intercomm started(Intercomm children, int[] errcodes) throws MPIException {
        fill(errcodes, children.getRemoteSize(), MPI.SUCCESS);
        return children;
    }

    private static void fill(int[] errcodes, int count, int code) {
        if (errcodes != null) Arrays.fill(errcodes, 0, Math.min(count, errcodes.length), code);
    }
}
