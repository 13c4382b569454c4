# mpi:
# Programs get their arguments, variables and directories as typed, here and through an agent.
# shellcheck disable=SC2016 # the ranks expand these
source "$TESTS/check.sh"

mkdir -p 'a dir' bin
printf 'echo "tool in ${PWD##*/}"\n' >bin/tool
chmod +x bin/tool
export A=a B=b
show=(sh -c 'echo "${A-}/${B-}/${C-}"')
for where in '' '-launcher fork -hosts elsewhere'; do
    read -ra run <<<"mpiexec $where"
    prints $'0 of 3\n1 of 3\n2 of 3' "${run[@]}" -np 3 sh -c 'echo $PMI_RANK of $PMI_SIZE'
    prints $'[0] x\n[1] y\n[2] y' "${run[@]}" -l -n 1 echo x : --n=2 echo y
    odd=$'a  "b" \'c\' $(d) `e` ;*\\ \xff\n-n'
    prints "<$odd><>" "${run[@]}" printf '<%s>' "$odd" ''
    prints "$odd" "${run[@]}" -genv C "$odd" printenv C
    prints $'a/b/1\na/b/2' "${run[@]}" -genv C 1 "${show[@]}" : -env C=2 "${show[@]}"
    prints $'/b/\n//3\na/b/' "${run[@]}" -genvlist B "${show[@]}" : -envnone -env C 3 "${show[@]}" : -envall "${show[@]}"
    prints 'a//c=d' "${run[@]}" -genvnone -x A -x C=c=d --oversubscribe --mca btl self "${show[@]}"
    prints 'tool in a dir' "${run[@]}" -wdir 'a dir' -path bin tool
    prints 'tool in a dir' "${run[@]}" -wdir 'a dir' bin/tool
    prints 'tool in bin' "${run[@]}" -wdir bin tool

    ends 127 'cannot run ./nothing: no such program' "${run[@]}" -n 2 ./nothing
    ends 127 'cannot run nothing' "${run[@]}" sleep 60 : nothing
    ends 126 'is a directory' "${run[@]}" ./bin
    ends 1 'cannot enter */nowhere' "${run[@]}" -wdir nowhere true
done

printf '\xef\xbb\xbf# two programs\r\n-l\r\n-n 1 echo "x  y"\r\n\r\n-n 2 \\\r\n echo z # more\r\n' >config
prints $'[0] x  y\n[1] z\n[2] z' mpiexec -configfile config
printf '%s\n' "# -n 1 echo old \\" '-n 1 echo new' "-n 1 echo last \\" >config
prints $'new\nlast' mpiexec -configfile config
printf '%s\n' "-n 1 \\" 'echo fine' 'echo "open' >config
ends 2 'config:3: a quote is not closed' mpiexec -configfile config
echo '-configfile loop' >loop
ends 2 'more than 64 files' mpiexec -configfile loop
printf 'a:2\nb slots=\n' >hosts
ends 2 'hosts:2: ' mpiexec -f hosts true
ends 2 'there is no option -frob' mpiexec -frob true
ends 2 '-n: "0" is not a whole number' mpiexec -n 0 true
ends 2 '-n needs N' mpiexec -n
ends 2 'no program to run' mpiexec -n 2
ends 2 'MPIEXEC_TIMEOUT: ' env MPIEXEC_TIMEOUT=soon mpiexec true
ends 0 '-wdir, -wd DIR' mpirun --help

# Ranks that fit get different CPUs; one rank, or a crowd, keeps them all.
cpus=(grep Cpus_allowed: /proc/self/status)
usable=$(mpiexec printenv FERRY_HOST_CPUS)
prints "$("${cpus[@]}")" mpiexec "${cpus[@]}"
[[ $(mpiexec -n "$usable" "${cpus[@]}" | sort -u | wc -l) == "$usable" ]] || fail "ranks share CPUs"
[[ $(mpiexec -n $((usable + 1)) "${cpus[@]}" | sort -u) == "$("${cpus[@]}")" ]] || fail "a crowd is bound"

# The launcher needs more descriptors than its ranks are allowed.
[[ $(ulimit -Sn 64 && mpiexec -n 40 sh -c 'ulimit -n' | uniq -c) == *'40 64' ]] || fail "limit on files"
(ulimit -n 64 && ends 1 'ulimit -Hn' mpiexec -n 40 sleep 60)
