// This file is repeated for float.
package mpi;

import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;

/** A view of one MPI.DOUBLE_COMPLEX in a buffer. An index counts complex numbers. */
public final class DoubleComplex {
    private final DoubleBuffer buffer;
    private final int real;

    private DoubleComplex(DoubleBuffer buffer, int index) {
        this.buffer = buffer;
        real = Math.multiplyExact(2, index);
    }

    public static DoubleComplex get(DoubleBuffer buffer, int index) { return new DoubleComplex(buffer, index); }
    public static DoubleComplex get(ByteBuffer buffer, int index) { return get(buffer.asDoubleBuffer(), index); }
    public static DoubleComplex get(double[] array, int index) { return get(DoubleBuffer.wrap(array), index); }
    public static DoubleComplex get(DoubleBuffer buffer) { return get(buffer, 0); }
    public static DoubleComplex get(ByteBuffer buffer) { return get(buffer, 0); }
    public static DoubleComplex get(double[] array) { return get(array, 0); }

    public double getReal() { return buffer.get(real); }
    public double getImag() { return buffer.get(real + 1); }
    public void putReal(double value) { buffer.put(real, value); }
    public void putImag(double value) { buffer.put(real + 1, value); }

    /** Returns a buffer that starts at this number. */
    public DoubleBuffer getBuffer() { return real == 0 ? buffer : MPI.slice(buffer, real); }
}
