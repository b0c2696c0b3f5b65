// A stand-in for libnvidia-ml.so.1 with two GPUs. The file that FAKE_NVML names
// holds words that change its answers, and is read on every call:
//   util, memory, power, limit, energy, temperature, throttle, bus   NOT_SUPPORTED
//   mig    the GPUs are split into instances
//   mixed  GPU 1 has a narrower memory bus
//   lost   GPU 1 has fallen off the bus
//   reset  the energy counters are back near zero
//   hang   calls never return
//   crash  calls segfault
//   noisy  calls print to standard output and standard error
//   rising the load has just begun, so the last second's mean power is below the instant's
//   old    the second memory call and instant power are missing too
// It has only the old name of the throttling call, as older drivers do.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };
typedef int *device;
static int devices[2] = {0, 1};

static int says(const char *word) {
    char words[256] = {0};
    FILE *f = fopen(getenv("FAKE_NVML"), "r");
    if (f) {
        fread(words, 1, sizeof words - 1, f);
        fclose(f);
    }
    return strstr(words, word) != NULL;
}

static int status(device d, const char *field) {
    if (says("noisy")) {
        dprintf(STDOUT_FILENO, "driver noise\n");
        dprintf(STDERR_FILENO, "driver noise\n");
    }
    if (says("crash")) *(volatile int *)NULL = 1;
    while (says("hang")) sleep(1);
    if (*d == 1 && says("lost")) return GPU_IS_LOST;
    return says(field) ? NOT_SUPPORTED : SUCCESS;
}

int nvmlInit_v2(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned n) { snprintf(out, n, "580.95"); return SUCCESS; }
int nvmlSystemGetCudaDriverVersion(int *out) { *out = 13010; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, device *out) { *out = &devices[i]; return SUCCESS; }
int nvmlDeviceGetUUID(device d, char *out, unsigned n) { snprintf(out, n, "GPU-fake-%d", *d); return status(d, "uuid"); }
int nvmlDeviceGetName(device d, char *out, unsigned n) { snprintf(out, n, "Stand-in 9000"); return status(d, "name"); }
int nvmlDeviceGetUtilizationRates(device d, unsigned out[2]) { out[0] = 30 + 20 * *d; return status(d, "util"); }
int nvmlDeviceGetPowerUsage(device d, unsigned *out) { *out = says("rising") ? 60000 : 100000; return status(d, "power"); }
int nvmlDeviceGetEnforcedPowerLimit(device d, unsigned *out) { *out = 300000; return status(d, "limit"); }
int nvmlDeviceGetTemperature(device d, int sensor, unsigned *out) { *out = 61; return status(d, "temperature"); }
int nvmlDeviceGetCurrentClocksThrottleReasons(device d, uint64_t *out) { *out = *d ? 0x4 : 0x1; return status(d, "throttle"); }
int nvmlDeviceGetMemoryBusWidth(device d, unsigned *out) { *out = *d && says("mixed") ? 256 : 384; return status(d, "bus"); }
int nvmlDeviceGetMaxClockInfo(device d, int clock, unsigned *out) { *out = clock == 2 ? 10501 : 3105; return status(d, "clock"); }
int nvmlDeviceGetMigMode(device d, unsigned *now, unsigned *next) { *now = *next = 1; return says("mig") ? SUCCESS : NOT_SUPPORTED; }

// The first version counts the driver's own 480 MiB as used; the second has them apart.
int nvmlDeviceGetMemoryInfo(device d, uint64_t out[3]) { out[2] = (1024 + 480) << 20; return status(d, "memory"); }
int nvmlDeviceGetMemoryInfo_v2(device d, uint64_t out[5]) {
    out[2] = 480 << 20;
    out[4] = 1024 << 20;
    return says("old") ? NOT_SUPPORTED : status(d, "memory");
}

typedef struct {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type, status;
    uint64_t value;
} field;

// The call succeeds even for a field that is not supported.
int nvmlDeviceGetFieldValues(device d, int count, field *fields) {
    enum { POWER_INSTANT = 186, UNSIGNED_INT = 1 };
    for (field *f = fields; f < fields + count; f++) {
        f->type = UNSIGNED_INT;
        f->value = 100000;
        f->status = f->id != POWER_INSTANT || says("old") ? NOT_SUPPORTED : status(d, "power");
    }
    return SUCCESS;
}

// Each reading starts here, and adds a byte to the file $FAKE_NVML.readings.
int nvmlDeviceGetCount_v2(unsigned *out) {
    char path[4096];
    snprintf(path, sizeof path, "%s.readings", getenv("FAKE_NVML"));
    FILE *f = fopen(path, "a");
    if (f) {
        fputc('.', f);
        fclose(f);
    }
    *out = 2;
    return SUCCESS;
}

// The counter runs at 120 W, so that a test can tell it from the power reading.
int nvmlDeviceGetTotalEnergyConsumption(device d, uint64_t *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = now.tv_sec * 120000 + now.tv_nsec * 120 / 1000000 + (says("reset") ? 0 : 1ULL << 40);
    return status(d, "energy");
}
