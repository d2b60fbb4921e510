package mpi;

import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;

/** The function of an Op. A subclass overrides either method, and sets each element of inOut to "in op inOut". */
public abstract class UserFunction {
    public UserFunction() {}

    /** Gets arrays of the Java type that the datatype is made of. */
    public void call(Object in, Object inOut, int count, Datatype datatype) throws MPIException {
        throw new UnsupportedOperationException(getClass().getName() + " overrides neither method of UserFunction");
    }

    /** Gets MPI's own memory, which saves three copies. The buffers are valid only until it returns. */
    public void call(ByteBuffer in, ByteBuffer inOut, int count, Datatype datatype) throws MPIException {
        long bytes = Math.max(inOut.capacity(), count * datatype.layout.extent);
        int length = Math.toIntExact(Math.ceilDiv(bytes, datatype.unit));
        Object inArray = Array.newInstance(datatype.element, length), inOutArray = Array.newInstance(datatype.element, length);
        fill(inArray, in, count, datatype);
        ArrayCopy result = fill(inOutArray, inOut, count, datatype);
        call(inArray, inOutArray, count, datatype);
        result.toC();
    }

    private static ArrayCopy fill(Object array, ByteBuffer from, int count, Datatype datatype) {
        if (!from.isDirect()) throw new IllegalArgumentException("UserFunction.call needs direct buffers");
        ArrayCopy copy = ArrayCopy.of(array, 0, datatype.layout, count);
        copy.placeAt(MemorySegment.ofBuffer(from.duplicate().clear()).asSlice(0, datatype.layout.high(count)).address());
        copy.fromC(Long.MAX_VALUE);
        return copy;
    }
}
