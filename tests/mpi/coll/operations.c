// mpi: ranks=1 one-host
// Predefined operations give what the C compiler's arithmetic gives.
#include "check.h"
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum { N = 77 };

#define AGREES(T, type, op, first, second, rule)                                                   \
    do {                                                                                           \
        T in[N], inout[N], wanted[N];                                                              \
        for (int i = 0; i < N; i++) {                                                              \
            T a = in[i] = (T)(first), b = inout[i] = (T)(second);                                  \
            wanted[i] = (T)(rule);                                                                 \
        }                                                                                          \
        MPI_Reduce_local(in, inout, N, type, op);                                                  \
        for (int i = 0; i < N; i++)                                                                \
            if (inout[i] != wanted[i])                                                             \
                FAIL("%s on %s differs at %d", #op, #type, i);                                     \
    } while (0)

#define ORDERED(T, type, first, second)                                                            \
    AGREES(T, type, MPI_MAX, first, second, a > b ? a : b);                                        \
    AGREES(T, type, MPI_MIN, first, second, a < b ? a : b)

#define BITS(i) ((uint64_t)((i) % 5 != 0) * (uint64_t)(i)*0x9e3779b97f4a7c15u)
#define WHOLE(T, type, op, rule) AGREES(T, type, op, BITS(i), BITS(3 * i / 2), rule)
#define INTEGER(T, type)                                                                           \
    ORDERED(T, type, BITS(i), BITS(i + 7));                                                        \
    WHOLE(T, type, MPI_SUM, (uint64_t)a + (uint64_t)b);                                            \
    WHOLE(T, type, MPI_PROD, (uint64_t)b *(uint64_t)a);                                            \
    WHOLE(T, type, MPI_LXOR, !a != !b);                                                            \
    WHOLE(T, type, MPI_BXOR, a ^ b)

#define REAL(T, type)                                                                              \
    ORDERED(T, type, (T)(i - 40) / 3, (T)(50 - i) / 7);                                            \
    AGREES(T, type, MPI_SUM, (T)(i - 40) / 3, (T)i / 7, a + b);                                    \
    AGREES(T, type, MPI_PROD, (T)(i - 40) / 3, (T)i / 7, (a) * (b))

#define COMPLEX(T, type)                                                                           \
    AGREES(T, type, MPI_SUM, i / 3.0L + 2 * I, 5 - i * I, a + b);                                  \
    AGREES(T, type, MPI_PROD, i / 4.0L + 2 * I, 5 - i * I, (a) * (b))

#define LOCATED(T, type)                                                                           \
    do {                                                                                           \
        struct {                                                                                   \
            T value;                                                                               \
            int index;                                                                             \
        } in[3] = {{-1, 4}, {2, 4}, {3, 4}}, inout[3] = {{2, 9}, {2, 9}, {-5, 1}};                 \
        MPI_Reduce_local(in, inout, 3, type, MPI_MAXLOC);                                          \
        CHECK(inout[0].index == 9 && inout[1].index == 4 && inout[2].value == 3);                  \
    } while (0)

static void subtract(void *in, void *inout, MPI_Count *len, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (MPI_Count i = 0; i < *len; i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

int main(void) {
    MPI_Init(NULL, NULL);
    INTEGER(signed char, MPI_SIGNED_CHAR);
    INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    INTEGER(short, MPI_SHORT);
    INTEGER(uint16_t, MPI_UINT16_T);
    INTEGER(int, MPI_INT);
    INTEGER(unsigned, MPI_UNSIGNED);
    INTEGER(MPI_Aint, MPI_AINT);
    INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    AGREES(bool, MPI_C_BOOL, MPI_LAND, i % 2, i % 3, (a) && (b));
    AGREES(unsigned char, MPI_BYTE, MPI_BOR, i, 3 * i, a | b);
    REAL(float, MPI_FLOAT);
    REAL(double, MPI_DOUBLE);
    REAL(long double, MPI_LONG_DOUBLE);
#ifdef __SIZEOF_FLOAT128__
    REAL(__float128, MPI_REAL16);
#endif
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX);
    COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX);
    COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
    LOCATED(short, MPI_SHORT_INT);
    LOCATED(int, MPI_2INT);
    LOCATED(long, MPI_LONG_INT);
    LOCATED(float, MPI_FLOAT_INT);
    LOCATED(double, MPI_DOUBLE_INT);
    LOCATED(long double, MPI_LONG_DOUBLE_INT);

    MPI_Op op;
    int commutes;
    MPI_Op_create_c(subtract, 0, &op);
    AGREES(int, MPI_INT, op, i, 7, a - b);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Op_free(&op);
    return MPI_Finalize();
}
