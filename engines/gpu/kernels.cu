// Plain C with no thread waiting for another, so that a host compiler can build and run it too.
#ifndef KERNEL
#define KERNEL extern "C" __global__
#endif
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define FIELDS 6

// Cuts `count` tiles from a band of `rows` rows, black beyond its edges. One thread for each byte.
// Widths and `lefts` are in bytes, so channels need no care.
KERNEL void cut_tiles(const unsigned char *band, const unsigned *lefts, unsigned char *tiles,
                      unsigned count, unsigned rows, unsigned width,
                      unsigned tile_rows, unsigned tile_width) {
    unsigned line = THREAD / tile_width, tile = line / tile_rows;
    if (tile >= count) return;
    unsigned y = line % tile_rows, x = lefts[tile] + THREAD % tile_width;
    tiles[THREAD] = y < rows && x < width ? band[y * width + x] : 0;
}

typedef struct {
    unsigned index;
    float fields[FIELDS];
} Kept;

// Drops the predictions that are sound and score too little, and lists the rest in any order, with
// their places in `output`. The host judges them, so the list has room for all. One thread for each.
KERNEL void keep_candidates(const float *output, unsigned *total, Kept *kept,
                            unsigned count, unsigned predictions, float least_score) {
    if (THREAD >= count * predictions) return;
    const float *fields = output + THREAD * FIELDS;
    int drop = fields[4] > 0 && fields[4] < least_score && fields[4] <= 1;
    for (int i = 0; i < FIELDS; i++) drop = drop && isfinite(fields[i]);
    // A tile's first prediction always stays, as proof that the kernel came by.
    if (drop && THREAD % predictions) return;
    Kept *place = kept + atomicAdd(total, 1u);
    place->index = THREAD;
    for (int i = 0; i < FIELDS; i++) place->fields[i] = fields[i];
}
