/* A line-scan camera that replays files. gentl.c shows it to the world as a GenTL producer.
 *
 * It is steered through the folder that the library lies in:
 *   unplugged   While this file exists, the camera is gone.
 *   *.scan      One frame each, taken in order of name and then deleted. Its text is
 *               "<file of raw rows> <rows> <start, in monotonic seconds, or 0> <fault> <buffer>".
 *
 * There is no thread: every call first delivers the buffers that have fallen due since the last.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum address { WIDTH, HEIGHT, FORMAT, PADDING, RATE, SOURCE, TRIGGER, MARK, FRAME_ID, RUN, ADDRESSES };

typedef struct {
    uint8_t *data;
    size_t size;
    void *context;
    size_t width, height, rows, filled;
    uint64_t frame_id, format;
    bool incomplete;
} Buffer;

extern uint32_t registers[ADDRESSES];
extern uint64_t underruns;

const char *beside_library(const char *name); /* Valid until the next call. */
bool unplugged(void);
size_t payload_size(void);
void write_register(enum address address, uint32_t value);
void queue_buffer(Buffer *buffer);
void discard_buffers(void);
Buffer *wait_for_buffer(uint64_t timeout_ms); /* NULL if none came. */
