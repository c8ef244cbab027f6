/* Each step gets a fresh cursor. That keeps libunwind from falling back on frame pointers unseen,
 * and lets it work in the module's own addresses, so its cache serves every process and time. */
#include "unwind/table_step.h"

#include <libunwind.h>

#include "unwind/processor.h"

/* Where a movable module seems to lie: no stack can be there. */
#define MODULE_BASE (UINT64_C(1) << 62)
#define SEARCH_TABLE_ADDRESS (UINT64_C(1) << 61)
/* One row of two 32-bit offsets, which sends every address to the entry at the base. */
#define SEARCH_TABLE_ROW UINT64_C(0x80000000)

/* libunwind exports it for remote unwinders, but no header declares it. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                               unw_proc_info_t *ret, int need_unwind_info, void *user);

struct table_stepper {
    struct frame_table table;
    uint64_t base;
    unw_addr_space_t space;
};

struct step {
    const struct table_stepper *stepper;
    const struct frame_entry *entry;
    const struct machine *callee;
    uint64_t ip;
    bool searching;
    enum step_outcome obstacle;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *ret,
                          int need_unwind_info, void *user) {
    struct step *step = user;
    const struct table_stepper *stepper = step->stepper;
    unw_dyn_info_t table = {
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = stepper->base + stepper->table.address + step->entry->offset,
                  .table_len = 1,
                  .table_data = SEARCH_TABLE_ADDRESS}};
    step->searching = true;
    int result = search_unwind_table(space, ip, &table, ret, need_unwind_info, user);
    step->searching = false;
    return result == -UNW_ENOINFO ? -UNW_EINVAL : result;
}

/* libunwind frees what its own search allocated. */
static void put_unwind_info(G_GNUC_UNUSED unw_addr_space_t space,
                            G_GNUC_UNUSED unw_proc_info_t *info, G_GNUC_UNUSED void *user) {
}

static int get_dyn_info_list_addr(G_GNUC_UNUSED unw_addr_space_t space, unw_word_t *ret,
                                  G_GNUC_UNUSED void *user) {
    *ret = 0;
    return -UNW_ENOINFO;
}

/* Bytes are read through aligned words, which may stick out at either end. */
static bool read_table(const struct table_stepper *stepper, uint64_t address, uint64_t *ret) {
    struct byte_range table = stepper->table.bytes;
    uint64_t offset = address - stepper->base - stepper->table.address;
    bool inside = false;
    *ret = 0;
    for (unsigned i = 0; i < sizeof *ret; i++) {
        if (offset + i < table.size) {
            *ret |= (uint64_t)table.bytes[offset + i] << (8 * i);
            inside = true;
        }
    }
    return inside;
}

/* The first obstacle is the real one. Later ones come from libunwind's attempts to go on. */
static void note_obstacle(struct step *step, enum step_outcome obstacle) {
    if (step->obstacle == STEP_FAILED)
        step->obstacle = obstacle;
}

static int access_mem(G_GNUC_UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                      int write, void *user) {
    struct step *step = user;
    if (write)
        return -UNW_EINVAL;
    if (address == SEARCH_TABLE_ADDRESS) {
        *value = SEARCH_TABLE_ROW;
        return 0;
    }
    /* The search also follows pointers that matter only to exceptions. They read as zero, and so
     * does the code, in which libunwind looks for arm64's trampolines. */
    if (machine_read(step->callee, address, value) || read_table(step->stepper, address, value) ||
        step->searching || address - step->ip <= sizeof *value)
        return 0;
    note_obstacle(step, STEP_OFF_STACK);
    return -UNW_EINVAL;
}

static int access_reg(G_GNUC_UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                      int write, void *user) {
    struct step *step = user;
    if (write || !machine_knows(step->callee, (unsigned)number)) {
        note_obstacle(step, STEP_NO_REGISTER);
        return -UNW_EBADREG;
    }
    *value = number == ARCH_REGISTER_IP ? step->ip : step->callee->registers[number];
    return 0;
}

static int access_fpreg(G_GNUC_UNUSED unw_addr_space_t space, G_GNUC_UNUSED unw_regnum_t number,
                        G_GNUC_UNUSED unw_fpreg_t *value, G_GNUC_UNUSED int write,
                        G_GNUC_UNUSED void *user) {
    return -UNW_EBADREG;
}

struct table_stepper *table_stepper_new(const struct frame_table *table, bool fixed_address) {
    static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                        .put_unwind_info = put_unwind_info,
                                        .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                        .access_mem = access_mem,
                                        .access_reg = access_reg,
                                        .access_fpreg = access_fpreg};
    struct table_stepper *stepper = g_new(struct table_stepper, 1);
    stepper->table = *table;
    stepper->base = fixed_address ? 0 : MODULE_BASE;
    stepper->space = unw_create_addr_space(&accessors, 0);
    if (!stepper->space)
        g_error("out of memory");
    unw_set_caching_policy(stepper->space, UNW_CACHE_GLOBAL);
    return stepper;
}

void table_stepper_free(struct table_stepper *stepper) {
    if (!stepper)
        return;
    unw_destroy_addr_space(stepper->space);
    g_free(stepper);
}

/* On arm64 the tables restore the link register and leave the instruction pointer alone. Where
 * they fail, libunwind silently takes the one for the other. */
static bool has_guessed(unw_cursor_t *cursor, const struct step *step) {
    unw_word_t ip = 0;
    return (int)UNW_REG_IP != (int)ARCH_REGISTER_IP &&
           (unw_get_reg(cursor, ARCH_REGISTER_IP, &ip) < 0 || ip != step->ip);
}

/* A zero that was read from the stack is not the tables' word that there is no caller. */
static bool has_saved_return_address(unw_cursor_t *cursor) {
    unw_save_loc_t where;
    return unw_get_save_loc(cursor, UNW_REG_IP, &where) == 0 && where.type == UNW_SLT_MEMORY;
}

enum step_outcome table_step(struct table_stepper *stepper, const struct frame_entry *entry,
                             uint64_t address, const struct machine *callee, struct machine *ret) {
    struct step step = {stepper, entry, callee, stepper->base + address, false, STEP_FAILED};
    unw_cursor_t cursor;
    int result = unw_init_remote(&cursor, stepper->space, &step);
    if (result == 0)
        result = unw_step(&cursor);
    if (result < 0 || has_guessed(&cursor, &step))
        return step.obstacle;
    if (result == 0 && !has_saved_return_address(&cursor))
        return STEP_OUTERMOST;

    *ret = (struct machine){.stack = callee->stack};
    for (unsigned number = 0; number < ARCH_REGISTERS; number++) {
        unw_word_t value = 0;
        if (unw_get_reg(&cursor, (unw_regnum_t)number, &value) == 0)
            machine_set(ret, number, value);
    }
    unw_word_t return_address = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &return_address);
    processor_return_to(ret, return_address);
    return STEP_DONE;
}
