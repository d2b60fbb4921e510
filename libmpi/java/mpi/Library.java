package mpi;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.Arrays;

/** Loads the C library, and makes the method handles that call it. */
@SuppressWarnings("restricted")
final class Library {
    private static final String NAME = "libmpi_abi.so.1";
    private static final SymbolLookup SYMBOLS = load();

    private Library() {}

    private static SymbolLookup load() {
        if (ValueLayout.ADDRESS.byteSize() != Long.BYTES) throw new UnsatisfiedLinkError("package mpi needs a 64-bit JVM");
        Path library = installed();
        return SymbolLookup.libraryLookup(library != null && Files.exists(library) ? library.toString() : NAME, Arena.global());
    }

    /** Returns the library of the mpirun that started this process, or else the one beside mpi.jar, or else null. */
    private static Path installed() {
        String prefix = System.getenv("COVEY_PREFIX");
        if (prefix != null) return Path.of(prefix, "lib", NAME);
        CodeSource jar = Library.class.getProtectionDomain().getCodeSource();
        try {
            return jar == null ? null : Path.of(jar.getLocation().toURI()).toRealPath().resolveSibling(NAME);
        } catch (java.net.URISyntaxException | java.io.IOException | RuntimeException notAFile) {
            return null;
        }
    }

    static MemorySegment find(String name) {
        MemorySegment symbol = SYMBOLS.find(name).orElse(null);
        if (symbol == null) throw new UnsatisfiedLinkError(NAME + " has no function " + name);
        return symbol;
    }

    /** Describes parameters that are integers or addresses. On 64-bit Linux each takes a whole register or stack slot. */
    static MemoryLayout[] words(int count) {
        MemoryLayout[] words = new MemoryLayout[count];
        Arrays.fill(words, ValueLayout.JAVA_LONG);
        return words;
    }

    /**
     * Returns a handle that takes a function and its arguments. Each takes milliseconds to make, so all functions with
     * one number of parameters share one. The call is not "critical": the JVM collects garbage while it blocks.
     */
    static MethodHandle caller(ValueLayout result, int parameters) {
        return Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(result, words(parameters)));
    }

    /** Gives what a method handle has thrown, such as StackOverflowError, a type that needs no declaration. */
    static RuntimeException unchecked(Throwable cause) {
        if (cause instanceof Error error) throw error;
        return cause instanceof RuntimeException exception ? exception : new IllegalStateException(cause);
    }
}
