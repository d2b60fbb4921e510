import java.util.Arrays;
import java.util.Objects;
import mpi.*;

/** Assertions. One that fails throws MPIException, which ends the job. */
final class Check {
    interface Action {
        void run() throws Exception;
    }

    private Check() {}

    static void equal(Object got, Object want) throws MPIException {
        if (!Objects.deepEquals(got, want)) throw new MPIException("got and wanted: " + Arrays.deepToString(new Object[] {got, want}));
    }

    static <T extends Throwable> T raises(Class<T> type, Action action) throws MPIException {
        try {
            action.run();
        } catch (Throwable thrown) {
            if (type.isInstance(thrown)) return type.cast(thrown);
            throw new MPIException(thrown);
        }
        throw new MPIException("no " + type.getName());
    }

    static void fails(int errorClass, String text, Action action) throws MPIException {
        MPIException error = raises(MPIException.class, action);
        if (error.getErrorClass() != errorClass || !error.getMessage().contains(text)) throw new MPIException(error);
    }
}
