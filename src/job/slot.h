/* A path that repeats from run to run, as a runner's work folder does. A scratch folder is moved to
 * the lowest numbered one that is free, and a lock keeps others away for as long as it is there. */
#pragma once

typedef struct {
    char *path; /* or NULL for no slot */
    int lock;   /* the slot stays taken until it is left, or every copy of this is closed */
} JxSlot;

/* `scratch` is an empty jx_scratch_folder(). It stays where it is, and there is no slot, on a file
 * system without locks. */
JxSlot jx_slot_take(const char *scratch, const char *name);
/* Moves the folder back to its scratch path, and frees the slot at once. Accepts no slot. */
void jx_slot_leave(JxSlot *slot);
/* The same for each slot whose holders have died; their folders are then jx_abandoned_folders(). */
void jx_slots_vacate(void);
