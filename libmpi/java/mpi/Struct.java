package mpi;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Describes a record in a buffer of bytes. A subclass adds the fields, and reads them through its subclass of Data. */
public abstract class Struct {
    private record Field(int offset, int length, Datatype type) {}

    private final List<Field> fields = new ArrayList<>();
    private int end;
    private volatile Datatype type; // made on first use, with this as the lock

    public Struct() {}

    Struct(Datatype predefined) { type = predefined; }

    protected abstract Data newData();

    /** Returns the committed datatype. No field can be added afterwards. */
    public final Datatype getType() throws MPIException { return type != null ? type : commit(); }

    private synchronized Datatype commit() throws MPIException {
        if (type != null) return type;
        Datatype made = Datatype.createStruct(fields.stream().mapToInt(Field::length).toArray(),
            fields.stream().mapToInt(Field::offset).toArray(), fields.stream().map(Field::type).toArray(Datatype[]::new));
        made.commit();
        type = made;
        return made;
    }

    /** Returns the bytes from one record to the next. */
    public final int getExtent() throws MPIException { return Math.toIntExact(getType().layout.extent); }

    public final <T extends Data> T getData(byte[] array) throws MPIException { return getData(array, 0); }
    public final <T extends Data> T getData(byte[] array, int index) throws MPIException { return getData(MPI.slice(array, 0), index); }
    public final <T extends Data> T getData(ByteBuffer buffer) throws MPIException { return getData(buffer, 0); }
    public final <T extends Data> T getData(ByteBuffer buffer, int index) throws MPIException { return dataAt(buffer, Math.multiplyExact(index, getExtent())); }

    @SuppressWarnings("unchecked") // the caller names the class that newData returns
    private <T extends Data> T dataAt(ByteBuffer buffer, int offset) {
        Data data = newData();
        data.buffer = buffer;
        data.start = offset;
        return (T) data;
    }

    /** Says at which byte the next field starts. Otherwise it follows the last one, with no padding. */
    public final Struct setOffset(int offset) {
        if (type != null) throw new IllegalStateException("a Struct cannot change after its first use");
        if (offset < end) throw new IllegalArgumentException("offset " + offset + " is before the end of the last field, at " + end);
        end = offset;
        return this;
    }

    /** Like every method that adds a field, returns its offset, by which Data names it. */
    public final int addData(Datatype type, int length) throws MPIException { return add(type, length); }
    public final int addData(Datatype type) throws MPIException { return add(type, 1); }
    public final int addStruct(Struct struct, int length) throws MPIException { return add(struct.getType(), length); }
    public final int addStruct(Struct struct) throws MPIException { return add(struct.getType(), 1); }

    // This paragraph is repeated for float, long, int, short, char, byte.
    public final int addDouble(int length) { return add(MPI.DOUBLE, length); }
    public final int addDouble() { return add(MPI.DOUBLE, 1); }

    private int add(Datatype fieldType, int length) {
        int offset = end;
        setOffset(Math.toIntExact(offset + length * fieldType.layout.extent));
        fields.add(new Field(offset, length, fieldType));
        return offset;
    }

    /** A view of one record. */
    public abstract class Data {
        private ByteBuffer buffer;
        private int start;

        public Data() {}

        /** Returns a buffer that starts at this record. */
        public final ByteBuffer getBuffer() { return start == 0 ? buffer : MPI.slice(buffer, start); }

        protected final ByteBuffer getBuffer(Datatype type, int field) { return MPI.slice(buffer, start + field); }
        protected final ByteBuffer getBuffer(Datatype type, int field, int index) throws MPIException { return MPI.slice(buffer, at(field, index, type)); }

        protected final <S extends Struct, D extends Struct.Data> D getData(S struct, int field) { return getData(struct, field, 0); }

        protected final <S extends Struct, D extends Struct.Data> D getData(S struct, int field, int index) {
            Struct inner = struct;
            return inner.dataAt(buffer, at(field, index, inner.type));
        }

        protected final byte getByte(int field) { return getByte(field, 0); }
        protected final byte getByte(int field, int index) { return buffer.get(at(field, index, MPI.BYTE)); }
        protected final void putByte(int field, byte value) { putByte(field, 0, value); }
        protected final void putByte(int field, int index, byte value) { buffer.put(at(field, index, MPI.BYTE), value); }

        // This paragraph is repeated for float, long, int, short, char.
        protected final double getDouble(int field) { return getDouble(field, 0); }
        protected final double getDouble(int field, int index) { return buffer.getDouble(at(field, index, MPI.DOUBLE)); }
        protected final void putDouble(int field, double value) { putDouble(field, 0, value); }
        protected final void putDouble(int field, int index, double value) { buffer.putDouble(at(field, index, MPI.DOUBLE), value); }

        private int at(int field, int index, Datatype type) { return Math.toIntExact(start + field + index * type.layout.extent); }
    }
}
