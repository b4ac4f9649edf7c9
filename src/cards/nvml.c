/* The declarations follow NVIDIA's NVML API reference; driver 450 has all of these functions. An
 * initialised library keeps every card open, which would block a reset, so each use shuts it down.
 */
#include "cards/nvml.h"

#include "base/library.h"

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_MIG_ENABLED = 1,
    NVML_UUID_SIZE = 96,
    PROCESS_LIMIT = 256,
};

typedef struct NvmlDevice NvmlDevice;

/* The first version of nvmlProcessInfo_t, which belongs to the function with no version suffix. */
typedef struct {
    unsigned pid;
    unsigned long long used_memory;
} NvmlProcess;

static struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*device_at)(const char *address, NvmlDevice **device);
    int (*uuid)(NvmlDevice *device, char *uuid, unsigned size);
    int (*mig_mode)(NvmlDevice *device, unsigned *current, unsigned *pending);
    int (*computing)(NvmlDevice *device, unsigned *count, NvmlProcess *processes);
} nvml;

static const JxSymbol symbols[] = {
    {"nvmlInit_v2", (void *)&nvml.init},
    {"nvmlShutdown", (void *)&nvml.shutdown},
    {"nvmlDeviceGetHandleByPciBusId_v2", (void *)&nvml.device_at},
    {"nvmlDeviceGetUUID", (void *)&nvml.uuid},
    {"nvmlDeviceGetMigMode", (void *)&nvml.mig_mode},
    {"nvmlDeviceGetComputeRunningProcesses", (void *)&nvml.computing},
    {0},
};

static bool start(void)
{
    static JxLibrary library = {"libnvidia-ml.so.1", "libnvidia-ml1", symbols};
    return jx_library_load(&library, NULL) && nvml.init() == NVML_SUCCESS;
}

static NvmlDevice *device_of(const JxCard *card)
{
    NvmlDevice *device = NULL;
    return card->address && nvml.device_at(card->address, &device) == NVML_SUCCESS ? device : NULL;
}

void jx_nvml_complete(JxCards *cards)
{
    if (!cards->count || !start())
        return;
    for (JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        NvmlDevice *device = card->health == JX_CARD_READY ? device_of(card) : NULL;
        if (!device)
            continue;
        char uuid[NVML_UUID_SIZE];
        if (!card->uuid && nvml.uuid(device, uuid, sizeof uuid) == NVML_SUCCESS)
            card->uuid = g_strndup(uuid, sizeof uuid);
        unsigned current, pending;
        if (nvml.mig_mode(device, &current, &pending) == NVML_SUCCESS &&
            current == NVML_MIG_ENABLED)
            card->health = JX_CARD_SLICED;
    }
    nvml.shutdown();
}

JxCardSet jx_nvml_find_computing(const JxCards *cards, JxCardSet set, GArray *found)
{
    if (!start())
        return 0;
    JxCardSet answered = 0;
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        JxCardSet bit = JX_CARD_BIT(card->position);
        NvmlDevice *device = set & bit ? device_of(card) : NULL;
        NvmlProcess processes[PROCESS_LIMIT];
        unsigned count = PROCESS_LIMIT;
        int result = device ? nvml.computing(device, &count, processes) : -1;
        if (result == NVML_ERROR_INSUFFICIENT_SIZE) {
            count = 1;
            processes[0].pid = 0; /* the card is busy, and the list is not filled in */
        } else if (result != NVML_SUCCESS) {
            continue;
        }
        answered |= bit;
        for (unsigned i = 0; i < count; i++)
            g_array_append_vals(found, &(JxComputing){(int)processes[i].pid, bit}, 1);
    }
    nvml.shutdown();
    return answered;
}
