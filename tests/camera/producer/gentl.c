/* The GenTL functions that Harvesters calls, for one interface, one camera and one stream.
 * The numbers are those of the GenTL standard, as `genicam.gentl` lists them. */
#include "replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default"))) int32_t

enum { OK, NOT_IMPLEMENTED = -1003, IO = -1010, TIMEOUT = -1011, TOO_SMALL = -1016 };
enum { STRING = 1, INT32 = 5, UINT64 = 8, POINTER = 10, BOOL8 = 11, SIZE = 12 };
enum { BY_DELIVERED_HEIGHT, BY_SIZE_FILLED, BY_HEIGHT };

typedef void *Handle;
static char the_system, the_interface, the_device, the_camera, the_stream, the_event;

/* Every question is answered into the same three arguments. With no `out`, only the size is asked. */
#define ANSWER int32_t *type, void *out, size_t *size
#define TEXT(text) answer(type, out, size, STRING, text, strlen(text) + 1)
#define VALUE(kind, c_type, value) answer(type, out, size, kind, &(c_type){value}, sizeof(c_type))
#define FLAG(value) VALUE(BOOL8, uint8_t, value)
#define COUNT(value) VALUE(SIZE, size_t, value)
#define NUMBER(value) VALUE(UINT64, uint64_t, value)

static int32_t answer(ANSWER, int32_t kind, const void *value, size_t bytes) {
    if (out && *size < bytes) return TOO_SMALL;
    if (out) memcpy(out, value, bytes);
    if (type) *type = kind;
    *size = bytes;
    return OK;
}

static int32_t name(char *out, size_t *size, const char *text) {
    int32_t *type = NULL;
    return TEXT(text);
}

/* The library and its ports. Only the camera's own port describes any features. */

EXPORT GCInitLib(void) { return OK; }
EXPORT GCCloseLib(void) { return OK; }

EXPORT GCGetInfo(int32_t what, ANSWER) {
    return what <= 7 ? TEXT(what == 4 ? "Custom" : "Replay") : NOT_IMPLEMENTED;
}

EXPORT GCGetLastError(int32_t *code, char *out, size_t *size) {
    *code = unplugged() ? IO : NOT_IMPLEMENTED;
    return name(out, size, unplugged() ? "no link" : "not implemented");
}

EXPORT GCGetPortInfo(Handle port, int32_t what, ANSWER) {
    switch (what) {
    case 5: /* little endian */ case 7: /* readable */ case 8: /* writable */ return FLAG(true);
    case 6: /* big endian */ case 9: /* unavailable */ case 10: /* absent */ return FLAG(false);
    default: return TEXT("Device");
    }
}

EXPORT GCGetNumPortURLs(Handle port, uint32_t *count) { return *count = 1, OK; }

EXPORT GCGetPortURLInfo(Handle port, uint32_t index, int32_t what, ANSWER) {
    if (what != 0 || port != &the_camera) return NOT_IMPLEMENTED;
    char url[4200];
    snprintf(url, sizeof url, "file://%s", beside_library("camera.xml"));
    return TEXT(url);
}

EXPORT GCReadPort(Handle port, uint64_t address, void *out, size_t *size) {
    if (unplugged()) return IO;
    memcpy(out, &registers[address / 4], 4);
    return OK;
}

EXPORT GCWritePort(Handle port, uint64_t address, const uint32_t *value, size_t *size) {
    if (unplugged()) return IO;
    write_register(address / 4, *value);
    return OK;
}

/* The system, the interface and the device. */

EXPORT TLOpen(Handle *system) { return *system = &the_system, OK; }
EXPORT TLClose(Handle system) { return OK; }
EXPORT TLUpdateInterfaceList(Handle system, uint8_t *changed, uint64_t timeout) { return OK; }
EXPORT TLGetNumInterfaces(Handle system, uint32_t *count) { return *count = 1, OK; }
EXPORT TLGetInterfaceID(Handle system, uint32_t index, char *out, size_t *size) {
    return name(out, size, "replay-interface");
}
EXPORT TLOpenInterface(Handle system, const char *id, Handle *interface) {
    return *interface = &the_interface, OK;
}

EXPORT IFClose(Handle interface) { return OK; }
EXPORT IFGetInfo(Handle interface, int32_t what, ANSWER) { return TEXT("replay-interface"); }
EXPORT IFUpdateDeviceList(Handle interface, uint8_t *changed, uint64_t timeout) { return OK; }
EXPORT IFGetNumDevices(Handle interface, uint32_t *count) { return *count = !unplugged(), OK; }
EXPORT IFGetDeviceID(Handle interface, uint32_t index, char *out, size_t *size) {
    return name(out, size, "replay-camera");
}
EXPORT IFOpenDevice(Handle interface, const char *id, int32_t access, Handle *device) {
    return *device = &the_device, OK;
}

EXPORT DevGetInfo(Handle device, int32_t what, ANSWER) {
    switch (what) {
    case 0: /* ID */ return TEXT("replay-camera");
    case 1: /* vendor */ return TEXT("Tests");
    case 2: /* model */ return TEXT("Replay");
    case 3: /* transport */ return TEXT("Custom");
    case 7: /* serial number */ return TEXT("R1");
    default: return NOT_IMPLEMENTED;
    }
}
EXPORT IFGetDeviceInfo(Handle interface, const char *id, int32_t what, ANSWER) {
    return DevGetInfo(&the_device, what, type, out, size);
}
EXPORT DevClose(Handle device) { return OK; }
EXPORT DevGetPort(Handle device, Handle *port) { return *port = &the_camera, OK; }
EXPORT DevGetNumDataStreams(Handle device, uint32_t *count) { return *count = 1, OK; }
EXPORT DevGetDataStreamID(Handle device, uint32_t index, char *out, size_t *size) {
    return name(out, size, "replay-stream");
}
EXPORT DevOpenDataStream(Handle device, const char *id, Handle *stream) {
    return *stream = &the_stream, OK;
}

/* The stream and its buffers. */

EXPORT DSClose(Handle stream) { return OK; }
EXPORT DSStartAcquisition(Handle stream, int32_t flags, uint64_t count) { return OK; }
EXPORT DSStopAcquisition(Handle stream, int32_t flags) { return unplugged() ? IO : OK; }
EXPORT DSQueueBuffer(Handle stream, Buffer *buffer) { return queue_buffer(buffer), OK; }
EXPORT DSFlushQueue(Handle stream, int32_t how) { return discard_buffers(), OK; }

EXPORT DSAnnounceBuffer(Handle stream, void *data, size_t size, void *context, Buffer **buffer) {
    *buffer = malloc(sizeof(Buffer));
    **buffer = (Buffer){.data = data, .size = size, .context = context};
    return OK;
}

EXPORT DSRevokeBuffer(Handle stream, Buffer *buffer, void **data, void **context) {
    if (data) *data = buffer->data;
    if (context) *context = buffer->context;
    free(buffer);
    return OK;
}

EXPORT DSGetInfo(Handle stream, int32_t what, ANSWER) {
    switch (what) {
    case 0: /* ID */ return TEXT("replay-stream");
    case 2: /* underruns */ return NUMBER(underruns);
    case 7: /* payload size */ return COUNT(payload_size());
    case 8: /* is grabbing */ return FLAG(registers[RUN]);
    case 9: /* defines the payload size */ return FLAG(true);
    case 12: /* fewest buffers */ return COUNT(1);
    default: return NOT_IMPLEMENTED;
    }
}

EXPORT DSGetBufferInfo(Handle stream, Buffer *buffer, int32_t what, ANSWER) {
    uint32_t mark = registers[MARK];
    switch (what) {
    case 0: /* base */ return VALUE(POINTER, void *, buffer->data);
    case 1: /* size */ return COUNT(buffer->size);
    case 2: /* user's pointer */ return VALUE(POINTER, void *, buffer->context);
    case 7: /* is incomplete */ return FLAG(buffer->incomplete);
    case 9: /* size filled */ return mark == BY_SIZE_FILLED ? COUNT(buffer->filled) : NOT_IMPLEMENTED;
    case 10: /* width */ return COUNT(buffer->width);
    case 11: /* height */ return COUNT(mark == BY_HEIGHT ? buffer->rows : buffer->height);
    case 14: /* row padding */ return COUNT(registers[PADDING]);
    case 16: /* frame ID */ return registers[FRAME_ID] ? NUMBER(buffer->frame_id) : NOT_IMPLEMENTED;
    case 19: /* payload type: image */ return COUNT(1);
    case 20: /* pixel format */ return NUMBER(buffer->format);
    case 22: /* delivered height */ return COUNT(mark == BY_DELIVERED_HEIGHT ? buffer->rows : 0);
    default: return NOT_IMPLEMENTED;
    }
}

/* The one event: a new buffer. */

typedef struct {
    Buffer *buffer;
    void *context;
} NewBuffer;

EXPORT GCRegisterEvent(Handle module, int32_t kind, Handle *event) {
    return module == &the_stream ? (*event = &the_event, OK) : NOT_IMPLEMENTED;
}
EXPORT GCUnregisterEvent(Handle module, int32_t kind) { return OK; }
EXPORT EventFlush(Handle event) { return OK; }

EXPORT EventGetInfo(Handle event, int32_t what, ANSWER) {
    return what == 0 ? VALUE(INT32, int32_t, 1) : COUNT(sizeof(NewBuffer));
}

EXPORT EventGetData(Handle event, NewBuffer *out, size_t *size, uint64_t timeout_ms) {
    Buffer *buffer = wait_for_buffer(timeout_ms);
    if (!buffer) return TIMEOUT;
    *out = (NewBuffer){buffer, buffer->context};
    *size = sizeof *out;
    return OK;
}

/* A producer must export every function. The consumer prints a line for each that is missing. */

#define UNUSED(function) EXPORT function() { return NOT_IMPLEMENTED; }
UNUSED(GCGetPortURL) UNUSED(GCReadPortStacked) UNUSED(GCWritePortStacked)
UNUSED(TLGetInfo) UNUSED(TLGetInterfaceInfo) UNUSED(IFGetParentTL) UNUSED(DevGetParentIF)
UNUSED(DSGetParentDev) UNUSED(DSAllocAndAnnounceBuffer) UNUSED(DSAnnounceCompositeBuffer)
UNUSED(DSGetBufferID) UNUSED(DSGetBufferChunkData) UNUSED(DSGetNumBufferParts)
UNUSED(DSGetBufferPartInfo) UNUSED(DSGetNumBufferSegments) UNUSED(DSGetBufferSegmentInfo)
UNUSED(DSGetNumFlows) UNUSED(DSGetFlowInfo) UNUSED(EventGetDataInfo) UNUSED(EventKill)
