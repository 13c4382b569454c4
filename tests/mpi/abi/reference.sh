# mpi:
# Both ABIs have MPICH's symbols, prototypes, constants and layouts, but for those in differences.txt.
source "$TESTS/check.sh"

reference=$PREFIX/../reference
[[ -e $reference/include/mpi_abi.h ]] || skip "needs MPICH 5 in target/reference: pip install mpich"
export LC_ALL=C

constants() { # HEADER
    { cc -E -dM -I"${1%/*}" "$1" && cc -E -I"${1%/*}" "$1" | grep -vE '^ *(int|double|typedef|MPI_Fint) '; } |
        grep -oP '^(#define |\s*|extern .*[ *])\KMPIX?_[A-Z0-9_]+(?= +[^* ]|,|;| *$)' |
        grep -vE '_(INCLUDED|DEFINED|FMT_..._SPEC|H_ABI)$' | sort -u
}

facts() { # HEADER LIBRARY
    nm -D --defined-only "$2" | awk '{ print "symbol", $3 }'
    {
        printf '#include "%s"\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n' "$1"
        # A function or a data object of the library has no fixed address.
        constants "$1" | grep -vxFf <(nm -D --defined-only "$2" | awk '{ print $3 }') |
            sed -E 's/.*/printf("constant & %lld %zu\\n", (long long)(\0), sizeof(\0));/' |
            if [[ $2 == *abi* ]]; then cat; else grep -v DUP_FN; fi
        for type in Aint Count Offset Status Comm Datatype Errhandler File Group Info Message Op Request \
            Session Win T_enum T_cvar_handle T_pvar_handle T_pvar_session T_cb_safety T_source_order; do
            printf 'printf("layout MPI_%s %%zu %%zu\\n", sizeof(MPI_%s), _Alignof(MPI_%s));\n' "$type"{,,}
        done
        for field in SOURCE TAG ERROR; do
            printf 'printf("layout MPI_%s %%zu\\n", offsetof(MPI_Status, MPI_%s));\n' "$field"{,}
        done
        echo '}'
    } >probe.c
    cc -w -I"${1%/*}" probe.c -o probe
    ./probe
}

compare() { # HEADER LIBRARY
    facts "$reference/include/$1" "$reference/lib/$2" | sort >theirs
    facts "$PREFIX/include/$1" "$PREFIX/lib/$2" | sort >ours
    (($(grep -c ^constant ours) > 300)) || fail "the probe found too few constants in $1"
    diff theirs ours | sed -n "s/^</$2: missing/p; s/^>/$2: extra/p" |
        grep -vEf <(grep -v '^#\|^$' "$TESTS/abi/differences.txt") >>unexpected || true
    # Declaring a function twice is an error unless the types agree.
    cc -E -P "$PREFIX/include/$1" | grep -E '^\w+ P?MPI_\w+\(' | grep -vE 'MPI_(P(send|recv)_init|T_event|T_source)|_[cf]2[cf]\(' |
        cc -fsyntax-only -w -I"$reference/include" -include "$reference/include/$1" -xc -
}

compare mpi.h libmpi.so.12
compare mpi_abi.h libmpi_abi.so.1
[[ ! -s unexpected ]] || fail "$(cat unexpected)"

# A program that was built with another library of the standard ABI runs on ours, despite its RPATH.
cp "$reference/include/mpi_abi.h" mpi.h
cc -I"$TESTS" -I. "$TESTS/abi/standard.c" -o standard \
    "$reference/lib/libmpi_abi.so.1" -Wl,-rpath,"$reference/lib",--disable-new-dtags
ends 0 "$PREFIX/lib/libmpi_abi.so.1" mpiexec env LD_DEBUG=files ./standard
mpiexec -n 3 ./standard
