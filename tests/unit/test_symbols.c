/* Demangling, symbol lookup and perf maps. */
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/perf_map.h"
#include "symbols/symbol_table.h"
#include "unit.h"

static void assert_named(const char *symbol, const char *expected) {
    g_autofree char *name = function_name(symbol);
    assert_string_equal(name, expected);
}

static void symbols_read_as_programmers_write_them(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"_ZN5Cache3getEi", "Cache::get"},
        {"_ZNK5Cache3getEi", "Cache::get"},
        {"_ZN5Cache3getEi.cold", "Cache::get"},
        {"_ZN5Cache4nameB5cxx11Ev", "Cache::name"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate6module4work", "mycrate::module::work"},
        {"_RNCINvCs1234_7mycrate4foldFEhE0B4_", "mycrate::fold::{closure#0}"},
        {"work.isra.0", "work"},
        {"work.constprop.0.cold", "work"},
        {"nanosleep@@GLIBC_2.2.5", "nanosleep"},
        {"main.coldStart", "main.coldStart"},
        {"work._omp_fn.0", "work._omp_fn.0"},
        {"_ZN5Cache99getEv", "_ZN5Cache99getEv"},
        {"_Z", "_Z"},
        {"", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_named(cases[i][0], cases[i][1]);
}

/* Box<P<P<...>, P<...>>>::run(), in which each level names the one below twice. */
static char *doubling_symbol(unsigned levels) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    GString *symbol = g_string_new("_ZN3BoxI1PIiiE");
    for (unsigned i = 1; i < levels; i++)
        g_string_append_printf(symbol, "S0_IS%c_S%c_E", digits[i], digits[i]);
    return g_string_free(g_string_append(symbol, "E3runEv"), FALSE);
}

static void a_name_that_expands_without_end_stays_short(G_GNUC_UNUSED void **state) {
    g_autofree char *small = doubling_symbol(2);
    g_autofree char *huge = doubling_symbol(36);
    assert_named(small, "Box<P<int, int>, P<P<int, int>, P<int, int> > >::run");
    assert_named(huge, "Box<...>::run");
}

static void deeply_nested_and_endless_names_are_cut(G_GNUC_UNUSED void **state) {
    for (size_t length = 1000; length <= 1000000; length *= 4) {
        for (const char *letter = "PNIXL"; *letter; letter++) {
            g_autofree char *run = g_strnfill(length, *letter);
            g_autofree char *cpp = g_strconcat("_Z1fI", run, "iEvv", NULL);
            g_autofree char *rust = g_strconcat("_R", run, NULL);
            g_autofree char *cpp_name = function_name(cpp);
            g_autofree char *rust_name = function_name(rust);
            assert_in_range(strlen(cpp_name), 1, FUNCTION_NAME_BYTES_MAX + 3);
            assert_in_range(strlen(rust_name), 1, FUNCTION_NAME_BYTES_MAX + 3);
        }
    }
}

static void an_address_never_takes_its_neighbours_name(G_GNUC_UNUSED void **state) {
    static const char names[] = "\0outer\0label\0unsized";
    const struct symbol symbols[] = {{0x100, 0x40, 1}, {0x110, 0x8, 7}, {0x200, 0, 13}};
    struct symbol_table table = {symbols, G_N_ELEMENTS(symbols), {names, sizeof names}};
    assert_null(symbol_table_find(&table, 0xff));
    assert_string_equal(symbol_table_find(&table, 0x100), "outer");
    assert_string_equal(symbol_table_find(&table, 0x117), "label");
    assert_string_equal(symbol_table_find(&table, 0x118), "outer");
    assert_null(symbol_table_find(&table, 0x140));
    assert_string_equal(symbol_table_find(&table, 0x200), "unsized");
    assert_null(symbol_table_find(&table, 0x201));
}

static void a_perf_map_names_by_its_last_word(G_GNUC_UNUSED void **state) {
    static const char map[] = "\xef\xbb\xbf"
                              "1000 100 old code\r\n"
                              "not a line\n\n"
                              "0x0000000000001080 0x10 LazyCompile:*new app.js:3\n"
                              "3000 10\n"
                              "ffffffffffffffff0 10 too long\n"
                              "2000 10 unfinished";
    const uint64_t wanted[] = {0xfff, 0x1000, 0x1085, 0x1090, 0x1100, 0x200f, 0x3000};
    const char *const expected[] = {
        NULL, "old code", "LazyCompile:*new app.js:3", "old code", NULL, "unfinished", NULL};
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_append_vals(addresses, wanted, G_N_ELEMENTS(wanted));
    g_autoptr(GPtrArray) names = perf_map_names(map, sizeof map - 1, addresses);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_int_equal(g_strcmp0(names->pdata[i], expected[i]), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_read_as_programmers_write_them),
        cmocka_unit_test(a_name_that_expands_without_end_stays_short),
        cmocka_unit_test(deeply_nested_and_endless_names_are_cut),
        cmocka_unit_test(an_address_never_takes_its_neighbours_name),
        cmocka_unit_test(a_perf_map_names_by_its_last_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
