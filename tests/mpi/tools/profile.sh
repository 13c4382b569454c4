# mpi:
# mpiexec --profile shows a table and writes a page, and the options of traces destroy nothing.
source "$TESTS/check.sh"
mpicc -I "$TESTS" "$TESTS/tools/programs/everything.c" -o everything
mpicc -I "$TESTS" "$TESTS/tools/programs/ways.c" -o ways -pthread

table='profile of 4 ranks over*imbalance*MPI_Barrier  *28 *Messages  Collectives*to 64 B  *48  *12'
ends 0 "$table" mpiexec --profile -n 4 ./everything
for _ in new again; do
    ends 0 "$table*page is page.html" \
        mpiexec --profile-page page.html -launcher fork -hosts a,b -n 4 ./everything '<script>'
done
ends 0 '4 ranks on 2 hosts*&lt;b&gt;ring&lt;/b&gt;' cat page.html
if grep -E '<script|<b>ring|(src|href)=' page.html; then fail "the page has a script or a link"; fi

ends 0 'MPI_Sendrecv  *300000 *to 1 B  *300000' mpiexec --profile -n 1 ./ways long
ends 0 'no profile: no rank started MPI' mpiexec --profile -n 2 true

cp everything copy
ends 1 './everything exists and is not a trace' mpiexec --trace ./everything ./ways
ends 1 './everything exists and is not a profile' mpiexec --profile-page ./everything ./ways
ends 1 'cannot read everything: it is not a Ferry trace' mpiexec --read-trace everything
cmp everything copy
[[ ! -e everything.pftrace ]]
mpiexec --trace log true
cp copy log.pftrace
ends 1 "log.pftrace exists and is not Ferry's" mpiexec --trace log ./ways
ends 1 "log.pftrace exists and is not Ferry's" mpiexec --read-trace log
cmp copy log.pftrace
ends 2 'the page needs a file of its own' mpiexec --trace new --profile-page new.pftrace ./ways
ends 1 'cannot write nowhere/log: No such file' mpiexec --trace nowhere/log ./ways
ends 1 'cannot write /dev/full: No space' mpiexec --trace /dev/full ./ways
ends 2 'the page needs a file of its own' mpiexec --trace log --profile-page log ./ways
ends 2 'cannot work with -no-redirect' mpiexec --profile -no-redirect ./ways
ends 2 '--read-trace runs no program' mpiexec --read-trace log ./ways
