/* The spikectl children of the daemon. They read what watched programs supply, so they run without
 * capabilities, and get the files they need as inherited descriptors rather than by path. They
 * print JSON on standard output; on failure, one line for the user on standard error.
 *
 * spikectl finalize ID --store DIR --json [--keep-only] [--module-fd INDEX=FD]...
 *     INDEX counts the snapshot's modules. Prints the verdict. With --keep-only it only saves in
 *     the store what a later finalization needs from those files, and prints nothing.
 *
 * spikectl locate (function:SYMBOL | usdt:BEGIN,END) --module-fd INDEX=FD...
 *     Prints where to put probes, as file offsets, and up to five similar names if there is none:
 *     {"sites": [{"module": INDEX, "offset": N, "semaphore": N or 0, "end": false}], "near": []}
 *     "end" is true for the sites of END. */
#pragma once

#define CHILD_OUTPUT_BYTES_MAX (4U << 20)
#define PROBE_SITES_MAX 64
