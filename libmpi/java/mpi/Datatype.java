package mpi;

import mpi.Layout.Block;

/**
 * A datatype. Its getters count in the Java type that it is made of, so MPI.DOUBLE has an extent of 1. That type is byte for
 * a struct or a pair. The arguments of createHVector, createHIndexed, createStruct and createResized are in bytes.
 */
public final class Datatype implements Freeable, Cloneable {
    record Bounds(long low, long extent) {}

    long handle;
    final Class<?> element;
    final int unit; // the element's bytes
    final Layout layout;
    private final Attributes attributes = new Attributes();

    Datatype(long handle, Class<?> element, int unit, Layout layout) {
        this.handle = handle;
        this.element = element;
        this.unit = unit;
        this.layout = layout;
    }

    static Datatype basic(long handle, Class<?> element, int bytes) { return new Datatype(handle, element, bytes, new Layout(bytes)); }

    /** Describes C's struct of a value and an int. */
    static Datatype pair(long handle, int valueBytes) {
        int index = Math.max(valueBytes, Integer.BYTES);
        Layout layout = new Layout(2L * index, new Block(0, 1, new Layout(valueBytes)), new Block(index, 1, new Layout(Integer.BYTES)));
        return new Datatype(handle, byte.class, 1, layout);
    }

    /** Wraps a new type that is made of this one's Java type. The C library knows its extent, which may include padding. */
    private Datatype derive(long derived, Block... blocks) throws MPIException {
        long extent = new Datatype(derived, element, unit, layout).bounds().extent;
        return new Datatype(derived, element, unit, new Layout(extent, blocks));
    }

    public static Datatype createContiguous(int count, Datatype old) throws MPIException {
        return old.derive(contiguous(count, old), new Block(0, count, old.layout));
    }

    public static Datatype createVector(int count, int blockLength, int stride, Datatype old) throws MPIException {
        return old.derive(vector(count, blockLength, stride, old), old.strided(count, blockLength, stride * old.layout.extent));
    }

    public static Datatype createHVector(int count, int blockLength, int stride, Datatype old) throws MPIException {
        return old.derive(hvector(count, blockLength, stride, old), old.strided(count, blockLength, stride));
    }

    private Block strided(int count, int blockLength, long stride) { return new Block(0, count, new Layout(stride, new Block(0, blockLength, layout))); }

    public static Datatype createIndexed(int[] blockLengths, int[] displacements, Datatype old) throws MPIException {
        return old.derive(indexed(blockLengths, displacements, old), old.blocks(blockLengths, displacements, old.layout.extent));
    }

    public static Datatype createHIndexed(int[] blockLengths, int[] displacements, Datatype old) throws MPIException {
        return old.derive(hindexed(blockLengths, displacements, old), old.blocks(blockLengths, displacements, 1));
    }

    private Block[] blocks(int[] lengths, int[] displacements, long scale) {
        Block[] blocks = new Block[lengths.length];
        for (int i = 0; i < blocks.length; i++) blocks[i] = new Block(displacements[i] * scale, lengths[i], layout);
        return blocks;
    }

    public static Datatype createStruct(int[] blockLengths, int[] displacements, Datatype[] types) throws MPIException {
        long handle = struct(blockLengths, displacements, types);
        Block[] blocks = new Block[blockLengths.length];
        for (int i = 0; i < blocks.length; i++) blocks[i] = new Block(displacements[i], blockLengths[i], types[i].layout);
        return MPI.BYTE.derive(handle, blocks);
    }

    public static Datatype createResized(Datatype old, int lb, int extent) throws MPIException {
        return old.derive(resized(old, lb, extent), new Block(0, 1, old.layout));
    }

    public Datatype dup() throws MPIException {
        Datatype duplicate = new Datatype(duplicate(), element, unit, layout);
        attributes.copyTo(duplicate.attributes);
        return duplicate;
    }

    @Override
    public Datatype clone() {
        try {
            return dup();
        } catch (MPIException cause) {
            throw new IllegalStateException(cause);
        }
    }

    public boolean isNull() { return handle == Native.MPI_DATATYPE_NULL; }

    public int getSize() throws MPIException { return inUnits(size()); }
    public int getLb() throws MPIException { return inUnits(bounds().low); }
    public int getExtent() throws MPIException { return inUnits(bounds().extent); }
    public int getTrueLb() throws MPIException { return inUnits(trueBounds().low); }
    public int getTrueExtent() throws MPIException { return inUnits(trueBounds().extent); }

    /** Returns UNDEFINED for a number that no int holds. */
    int inUnits(long bytes) {
        long units = bytes / unit;
        return units == (int) units ? (int) units : MPI.UNDEFINED;
    }

    public Object getAttr(int keyval) throws MPIException { return attributes.get(Native::Type_get_attr, handle, keyval); }
    public void setAttr(int keyval, Object value) throws MPIException { attributes.set(Native::Type_set_attr, handle, keyval, value); }
    public void deleteAttr(int keyval) throws MPIException { attributes.delete(Native::Type_delete_attr, handle, keyval); }
}
