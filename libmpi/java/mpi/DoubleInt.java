// This file is repeated for float, long, int, short.
package mpi;

/** The record of MPI.DOUBLE_INT, for MINLOC and MAXLOC. */
public final class DoubleInt extends Struct {
    private final int indexField = Math.max(MPI.DOUBLE.unit, Integer.BYTES);

    DoubleInt() { super(MPI.DOUBLE_INT); }

    @Override protected Data newData() { return new Data(); }

    /** A view of one pair. */
    public final class Data extends Struct.Data {
        public Data() {}

        public double getValue() { return getDouble(0); }
        public void putValue(double value) { putDouble(0, value); }
        public int getIndex() { return getInt(indexField); }
        public void putIndex(int index) { putInt(indexField, index); }
    }
}
