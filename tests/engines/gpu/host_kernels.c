// The product's kernels, built for the host. Threads run last to first, the opposite of the order
// that the host must restore, and fill whole blocks, so a missing bounds check shows.
#include <math.h>
#include <string.h>

static struct { unsigned x; } blockIdx, threadIdx, blockDim = {256};
static unsigned atomicAdd(unsigned *sum, unsigned more) { return (*sum += more) - more; }

#define KERNEL
#include "kernels.cu"

#define EVERY_THREAD                                     \
    for (blockIdx.x = (threads + 255) / 256; blockIdx.x--;) \
        for (threadIdx.x = 256; threadIdx.x--;)

// Arguments arrive packed as the driver takes them, so one of the wrong size shifts the rest.
void launch_cut_tiles(unsigned threads, const void *packed) {
    struct { void *p[3]; unsigned n[5]; } a;
    memcpy(&a, packed, 3 * 8 + 5 * 4);
    EVERY_THREAD cut_tiles(a.p[0], a.p[1], a.p[2], a.n[0], a.n[1], a.n[2], a.n[3], a.n[4]);
}

void launch_keep_candidates(unsigned threads, const void *packed) {
    struct { void *p[3]; unsigned n[2]; float score; } a;
    memcpy(&a, packed, 3 * 8 + 3 * 4);
    EVERY_THREAD keep_candidates(a.p[0], a.p[1], a.p[2], a.n[0], a.n[1], a.score);
}
