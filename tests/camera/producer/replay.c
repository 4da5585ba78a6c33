/* The camera: frames, their timing, and their faults. See replay.h. */
#define _GNU_SOURCE
#include "replay.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MONO8 = 0x01080001, MONO12 = 0x01100005, SOFTWARE = 1, MOST_BUFFERS = 8192 };

typedef struct {
    Buffer *items[MOST_BUFFERS];
    size_t first, count;
} Queue;

uint32_t registers[ADDRESSES] = {[WIDTH] = 16384, [HEIGHT] = 500, [FORMAT] = MONO8, [FRAME_ID] = 1};
uint64_t underruns;

static Queue empty, full;
static uint64_t next_id;
static struct {
    int file; /* -1 between frames. */
    size_t rows, sent, fault_at;
    double start_s;
    char fault[32];
} frame = {.file = -1};

static void push(Queue *queue, Buffer *buffer) {
    queue->items[(queue->first + queue->count++) % MOST_BUFFERS] = buffer;
}

static Buffer *pop(Queue *queue) {
    if (!queue->count) return NULL;
    queue->count--;
    return queue->items[queue->first++ % MOST_BUFFERS];
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

const char *beside_library(const char *name) {
    static char path[PATH_MAX];
    Dl_info library;
    dladdr(&frame, &library);
    int folder = strrchr(library.dli_fname, '/') - library.dli_fname;
    snprintf(path, sizeof path, "%.*s/%s", folder, library.dli_fname, name);
    return path;
}

bool unplugged(void) { return access(beside_library("unplugged"), F_OK) == 0; }

/* A pixel format's code holds its bits per pixel. */
static size_t row_bytes(void) { return registers[WIDTH] * (registers[FORMAT] >> 16 & 0xFF) / 8; }

size_t payload_size(void) { return (row_bytes() + registers[PADDING]) * registers[HEIGHT]; }

static void end_frame(void) {
    if (frame.file >= 0) close(frame.file);
    frame.file = -1;
}

static bool begin_frame(void) {
    if (registers[SOURCE] == SOFTWARE && !registers[TRIGGER]) return false;
    glob_t scans;
    if (glob(beside_library("*.scan"), 0, NULL, &scans)) return false;
    char name[256];
    FILE *scan = fopen(scans.gl_pathv[0], "r");
    if (fscanf(scan, "%255s %zu %lf %31s %zu", name, &frame.rows, &frame.start_s, frame.fault,
               &frame.fault_at) != 5)
        abort();
    fclose(scan);
    unlink(scans.gl_pathv[0]);
    globfree(&scans);
    frame.file = open(beside_library(name), O_RDONLY);
    frame.sent = registers[TRIGGER] = 0;
    if (!frame.start_s) frame.start_s = now_s();
    return true;
}

static bool strikes(const char *fault) {
    return frame.sent / registers[HEIGHT] == frame.fault_at && !strcmp(frame.fault, fault);
}

static void fill(Buffer *buffer, size_t rows) {
    size_t bytes = row_bytes(), stride = bytes + registers[PADDING];
    size_t at_once = stride == bytes && rows ? rows : 1;
    for (size_t row = 0; row < rows; row += at_once) {
        off_t from = (frame.sent + row) * bytes;
        if (pread(frame.file, buffer->data + row * stride, at_once * bytes, from) <= 0) abort();
    }
    buffer->rows = rows;
    buffer->filled = rows * stride;
    buffer->frame_id = next_id;
    buffer->height = registers[HEIGHT];
    buffer->width = strikes("resize") ? registers[WIDTH] / 2 : registers[WIDTH];
    buffer->format = strikes("reformat") ? MONO12 : registers[FORMAT];
    buffer->incomplete = strikes("incomplete");
}

static void send_buffer(size_t rows) {
    if (strikes("crash")) raise(SIGKILL);
    while (strikes("hang")) pause();
    if (strikes("unplug")) close(creat(beside_library("unplugged"), 0600));
    if (strikes("unplug") || strikes("stop")) {
        end_frame();
        return;
    }
    if (strikes("cut")) frame.rows = frame.sent + (rows /= 2);
    if (strikes("renumber")) next_id += 5000;

    if (strikes("underrun") || !empty.count) {
        underruns++; /* Like a grabber that numbers only what it delivers. */
    } else {
        if (!strikes("gap")) {
            Buffer *buffer = pop(&empty);
            fill(buffer, rows);
            push(&full, buffer);
        }
        next_id = next_id % 65535 + 1;
    }
    frame.sent += rows;
    if (frame.sent == frame.rows) end_frame();
}

static void catch_up(void) {
    double until_s = now_s();
    while (registers[RUN] && !unplugged() && (frame.file >= 0 || begin_frame())) {
        size_t rows = frame.rows - frame.sent;
        if (rows > registers[HEIGHT]) rows = registers[HEIGHT];
        /* Unpaced, one buffer at a time, so that a fault strikes after the rows before it came. */
        if (registers[RATE] ? frame.start_s + (double)(frame.sent + rows) / registers[RATE] > until_s
                            : full.count || !empty.count)
            return;
        send_buffer(rows);
    }
}

void write_register(enum address address, uint32_t value) {
    registers[address] = value;
    if (address == RUN) {
        end_frame();
        next_id = registers[FRAME_ID];
    }
}

void queue_buffer(Buffer *buffer) {
    if (registers[RATE]) catch_up(); /* What fell due before now could not have used this buffer. */
    push(&empty, buffer);
}

void discard_buffers(void) { empty.count = full.count = 0; }

Buffer *wait_for_buffer(uint64_t timeout_ms) {
    double until_s = now_s() + timeout_ms * 1e-3;
    for (catch_up(); !full.count && now_s() < until_s; catch_up()) usleep(2000);
    return pop(&full);
}
