#!/usr/bin/env bash
# Runs a command beside a throwaway Slurm of two nodes on this machine, in a network namespace of its own.
# Each node has two cores, and a job in the partition `urgent` pre-empts the others.
# Needs two cores, root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
if [ -z "${HUB_RELEASE_TEST_SLURM:-}" ]; then
    HUB_RELEASE_TEST_SLURM=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo   # with only 127.0.0.1, Slurm finds no address to listen on

home=$(mktemp -d)
chmod 755 "$home"
mkdir "$home/state"
export SLURM_CONF="$home/slurm.conf"
nodes=2
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool-%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node[1-$nodes] NodeAddr=$(yes 127.0.0.1 | head -"$nodes" | paste -sd,) Port=[17001-$((17000 + nodes))] CPUs=2
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF

trap 'scancel --user=root || true; kill $(jobs -p); wait; rm -rf "$home"' EXIT
(umask 077; head -c 1024 /dev/urandom > "$home/munge.key")
munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" 2> "$home/munge.log" &
sleep 1
slurmctld -D > /dev/null 2>&1 &
for number in $(seq "$nodes"); do
    slurmd -D -N "node$number" > /dev/null 2>&1 &
done
for _ in $(seq 30); do
    [ "$(sinfo --noheader --partition=main --format=%T 2> /dev/null)" = idle ] && break
    sleep 1
done
sinfo --noheader --partition=main --format=%T | grep -qx idle || { tail "$home"/*.log; exit 1; }
"$@"
