/**
 * MPI for Java, with the names and signatures of Open MPI 4.1, over the C library. docs/java.md is the user's guide.
 *
 * <p>These files do not compile alone. libmpi/gen adds to each class the methods that libmpi/table/java.txt lists,
 * repeats the marked code for other primitive types, and writes class Native, which has the C functions.
 */
package mpi;
