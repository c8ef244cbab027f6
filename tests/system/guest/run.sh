# shellcheck shell=bash
# workloads: obedient.c
# The installed spikectl finds its daemon and collector, and does its main job away from the sources.

echo "sleep 800 1 nap" | spikectl run --json --threshold 400ms --store /run/test-store -- obedient |
    grep '"name":"nap"' | expect '.cause == "sleep" and any(.stack[]; .function == "do_sleep")'
