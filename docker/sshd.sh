#!/bin/bash
# A real OpenSSH server, as the other machine of `jobexec -H ssh://`. It runs in the foreground,
# inside the sandbox of docker/engine.sh, where only that sandbox can reach it.
#
#   docker/sshd.sh DIR PORT HIDDEN [NAME=VALUE...]
#
# Logins get those variables, and see the folder HIDDEN as empty. The one account is `far`, with
# the home DIR/home, and it may use the sandbox's engine. DIR/bin/ssh is the machine's ssh with a
# configuration in which this server is `box`. The log is DIR/log.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# shellcheck source=docker/sandbox.sh
. "$(dirname "$(readlink -f "$0")")/sandbox.sh"

readonly ID=64243

(($# >= 3)) || die "usage: $0 DIR PORT HIDDEN [NAME=VALUE...]"
[[ ${JOBEXEC_TEST_ENGINE-} ]] || die "run this through docker/engine.sh exec"
dir=$(readlink -m "$1") port=$2 hidden=$3
mkdir -p "$dir"/{bin,home} /run/sshd
chown "$ID:$ID" "$dir/home"
for key in host user; do
  [[ -f $dir/$key ]] || ssh-keygen -q -t ed25519 -N '' -f "$dir/$key"
done
chmod 644 "$dir/user.pub"
echo "box $(<"$dir/host.pub")" >"$dir/known_hosts"
{ cat /etc/passwd && echo "far:*:$ID:$ID::$dir/home:/bin/sh"; } >"$dir/passwd"
{
  cat /etc/group
  echo "far:x:$ID:"
  echo "engine:x:$(stat -c %g "$JOBEXEC_TEST_ENGINE/docker.sock"):far"
} >"$dir/group"

cat >"$dir/sshd_config" <<CONFIG
ListenAddress 127.0.0.1:$port
HostKey $dir/host
PidFile none
AuthorizedKeysFile $dir/user.pub
AllowUsers far
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv $(printf '"%s" ' "DOCKER_HOST=unix://$JOBEXEC_TEST_ENGINE/docker.sock" "${@:4}")
CONFIG
cat >"$dir/ssh_config" <<CONFIG
HostName 127.0.0.1
HostKeyAlias box
Port $port
User far
IdentityFile $dir/user
IdentitiesOnly yes
UserKnownHostsFile $dir/known_hosts
BatchMode yes
CONFIG
# shellcheck disable=SC2016
printf '#!/bin/sh\nexec /usr/bin/ssh -F %s "$@"\n' "$dir/ssh_config" | install /dev/stdin "$dir/bin/ssh"

cd /
# shellcheck disable=SC2016
exec unshare --mount sh -ec '
  mount --bind "$1/passwd" /etc/passwd
  mount --bind "$1/group" /etc/group
  mount -t tmpfs -o ro none "$2"
  exec /usr/sbin/sshd -D -f "$1/sshd_config" -E "$1/log"' sh "$dir" "$hidden"
