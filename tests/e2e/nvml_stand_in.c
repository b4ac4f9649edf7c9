/* Stands in for libnvidia-ml.so.1. A card is a folder in $NVML_CARDS, named by its PCI address,
 * with the files "uuid", "mig" and "pids". A missing file makes its query fail as not supported. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};

typedef struct {
    char folder[4096];
} Device;

typedef struct {
    unsigned pid;
    unsigned long long used_memory;
} Process;

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, Device **device);
int nvmlDeviceGetUUID(Device *device, char *uuid, unsigned size);
int nvmlDeviceGetMigMode(Device *device, unsigned *current, unsigned *pending);
int nvmlDeviceGetComputeRunningProcesses(Device *device, unsigned *count, Process *processes);

static _Thread_local Device last_device;
static _Thread_local int users;

int nvmlInit_v2(void)
{
    if (access(getenv("NVML_CARDS"), F_OK) != 0)
        return DRIVER_NOT_LOADED;
    if (users++)
        abort(); /* a shutdown was left out, so the real library would keep the cards open */
    return SUCCESS;
}

int nvmlShutdown(void)
{
    users--;
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, Device **device)
{
    *device = &last_device;
    snprintf(last_device.folder, sizeof last_device.folder, "%s/%s", getenv("NVML_CARDS"), address);
    return access(last_device.folder, F_OK) == 0 ? SUCCESS : NOT_FOUND;
}

static FILE *open_file(const Device *device, const char *name)
{
    char path[2 * sizeof device->folder];
    if (users != 1)
        abort();
    snprintf(path, sizeof path, "%s/%s", device->folder, name);
    return fopen(path, "r");
}

int nvmlDeviceGetUUID(Device *device, char *uuid, unsigned size)
{
    FILE *file = open_file(device, "uuid");
    if (!file)
        return NOT_SUPPORTED;
    uuid[fread(uuid, 1, size - 1, file)] = '\0';
    return fclose(file);
}

int nvmlDeviceGetMigMode(Device *device, unsigned *current, unsigned *pending)
{
    FILE *file = open_file(device, "mig");
    if (!file)
        return NOT_SUPPORTED;
    *current = fgetc(file) == '1';
    *pending = !*current;
    return fclose(file);
}

int nvmlDeviceGetComputeRunningProcesses(Device *device, unsigned *count, Process *processes)
{
    FILE *file = open_file(device, "pids");
    if (!file)
        return NOT_SUPPORTED;
    unsigned room = *count;
    *count = 0;
    for (char line[32]; fgets(line, sizeof line, file); ++*count) {
        if (*count < room)
            processes[*count] = (Process){(unsigned)strtoul(line, NULL, 10), 1 << 20};
    }
    fclose(file);
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}
