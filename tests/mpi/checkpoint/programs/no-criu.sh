#!/bin/bash
# Stands in for CRIU. It saves nothing, but checks that a rank could be saved. In mpiexec's
# directory, the file "fail" makes it fail, and "continue" makes it wake the rank. A restore hangs.
set -euo pipefail

if [[ $* =~ ^restore.*--log-file=([^ ]+) ]]; then
    echo 'Error: BUG at the start' >"${BASH_REMATCH[1]}"
    exec sleep 1000
fi
[[ $1 == dump ]] || exit 0
[[ ! -e fail ]] || { cat fail; exit 1; }
[[ $* =~ --images-dir\ (.*)\ --tree=([0-9]+) ]]
folder=${BASH_REMATCH[1]} process=/proc/${BASH_REMATCH[2]}
if grep -v '^State:.T' < <(grep -h ^State: "$process"/task/*/status); then exit 1; fi
sockets=$(find "$process/fd" -lname 'socket:*' -printf ' %l \n' | tr -dc '0-9 \n')
if grep -sF "$sockets" "$process"/net/tcp{,6} | grep .; then exit 1; fi
echo "$*" >"$folder/arguments.img"
[[ ! -e continue ]] || kill -CONT "${process##*/}"
