# mpi: seconds=120
# Input reaches one rank, and output comes back in whole lines, here and through an agent.
# shellcheck disable=SC2016 # the ranks expand these
source "$TESTS/check.sh"

head -c 3000000 /dev/urandom >data
for where in '' '-launcher fork -hosts here,there'; do
    read -ra run <<<"mpiexec $where"
    prints '[0] hello' "${run[@]}" -l -n 3 cat <<<hello
    prints '[2] hello' "${run[@]}" -l -stdin 2 -n 3 cat <<<hello
    "${run[@]}" -n 2 cat <data >copy
    cmp data copy
    prints y "${run[@]}" -n 1 head -1 < <(yes)
    prints out "${run[@]}" -n 1 sh -c 'echo out; echo err >&2' 2>err
    prints err cat err

    # tr writes whole buffers, which end in the middle of lines.
    "${run[@]}" -n 4 sh -c 'yes $(printf %09999d 0) | head -300 | tr 0 $PMI_RANK' >lines
    prints "$(printf '300 %s 9999\n' 0 1 2 3)" awk '/^(0+|1+|2+|3+)$/ { n[substr($0, 1, 1) " " length]++ }
        END { for (k in n) print n[k], k }' lines
    prints $'x\nx' "${run[@]}" -n 2 printf x

    # A prompt is shown before its answer is read.
    rm -f answer && mkfifo answer
    "${run[@]}" -n 1 sh -c 'printf "name? "; read -r name; echo "hi $name"' <>answer >dialogue &
    eventually grep -q 'name? ' dialogue
    echo you >answer
    wait $!
    prints 'name? hi you' cat dialogue

    # What a rank leaves running may still write, and is not killed after a success.
    prints late "${run[@]}" -n 1 sh -c '(sleep 0.1; echo late) &'
    "${run[@]}" -n 1 sh -c '(sleep 0.3; touch survived) >/dev/null 2>&1 &'
    eventually rm survived 2>/dev/null

    ends 141 y bash -o pipefail -c '"$@" -n 2 yes | head -1' - "${run[@]}"
    ends 1 'cannot write the job' sh -c '"$@" -n 2 echo x >/dev/full' - "${run[@]}"
    # A reader that never reads holds up neither the time limit nor an endless amount of memory.
    rm -f stuck && mkfifo stuck
    ends 124 '' bash -c 'ulimit -v 200000; "$@" -timeout 0.5 -n 2 yes 1<>stuck' - "${run[@]}"
done

# On a terminal the ranks are in the background, so mpiexec reads for them.
ends 0 'got typed' script -qec "mpiexec -n 1 sh -c 'read -r line; echo got \$line'" /dev/null <<<typed
