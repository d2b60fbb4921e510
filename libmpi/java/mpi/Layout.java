package mpi;

/** Says which bytes a datatype covers, so that a call can check a buffer's bounds and copy only those of an array. */
final class Layout {
    /** Count elements of a layout, from a byte offset. */
    record Block(long start, long count, Layout layout) {}

    /** Copies one run of bytes. */
    interface Copier {
        void copy(long offset, long bytes);
    }

    final long size, extent;
    private final long low, high; // of the bytes that one element covers
    private final boolean oneRun; // those bytes have no gaps, and are in the message's order
    private final Block[] blocks;

    /** Describes a basic type. */
    Layout(long bytes) {
        size = extent = high = bytes;
        low = 0;
        oneRun = true;
        blocks = null;
    }

    Layout(long extent, Block... blocks) {
        long total = 0, first = 0, last = 0;
        boolean joined = true;
        for (Block block : blocks) {
            Layout part = block.layout;
            if (part.isEmpty(block.count)) continue;
            long from = block.start + part.low(block.count), to = block.start + part.high(block.count);
            joined &= part.isOneRun(block.count) && (total == 0 || from == last);
            first = total == 0 ? from : Math.min(first, from);
            last = total == 0 ? to : Math.max(last, to);
            total += block.count * part.size;
        }
        size = total;
        low = first;
        high = last;
        oneRun = joined;
        this.extent = extent;
        this.blocks = blocks;
    }

    boolean isEmpty(long count) { return count <= 0 || size == 0; }
    private boolean isOneRun(long count) { return oneRun && (count == 1 || extent == size); }

    /** Returns the offset of the first byte that count elements cover. */
    long low(long count) { return low + Math.min(0, Math.multiplyExact(count - 1, extent)); }

    /** Returns the offset that follows their last byte. */
    long high(long count) { return Math.addExact(high, Math.max(0, Math.multiplyExact(count - 1, extent))); }

    /** Copies count elements at an offset, but no more than limit bytes, and returns what is left of the limit. */
    long copy(long offset, long count, long limit, Copier copier) {
        if (isEmpty(count) || limit == 0) return limit;
        if (!isOneRun(count)) return copyBlocks(offset, count, limit, copier);
        long bytes = Math.min(count * size, limit);
        copier.copy(offset + low, bytes);
        return limit - bytes;
    }

    private long copyBlocks(long offset, long count, long limit, Copier copier) {
        for (long i = 0; i < count && limit > 0; i++) {
            for (Block block : blocks) limit = block.layout.copy(offset + i * extent + block.start, block.count, limit, copier);
        }
        return limit;
    }
}
