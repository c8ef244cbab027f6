#include "symbols/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* The demangler's stack use follows the length of its input. */
#define MANGLED_BYTES_MAX 16384
#define SIGNATURE_BYTES_MAX 2048
#define RUST_BYTES_MAX 16384
#define SCOPE_DEPTH_MAX 64

/* A short symbol can stand for gigabytes of text, and the printers cannot be told to stop. They
 * hold no memory, so jumping out of them is safe. */
struct output {
    GString *text;
    size_t limit;
    jmp_buf full;
};

enum printed {
    PRINTED_NOTHING,
    PRINTED_ALL,
    PRINTED_PART,
};

static void collect(const char *piece, size_t size, void *user) {
    struct output *output = user;
    g_string_append_len(output->text, piece, (gssize)MIN(size, output->limit + 1));
    if (output->text->len > output->limit)
        longjmp(output->full, 1);
}

static enum printed print_rust(const char *symbol, struct output *output) {
    g_string_truncate(output->text, 0);
    if (setjmp(output->full))
        return PRINTED_PART;
    return rust_demangle_callback(symbol, 0, collect, output) ? PRINTED_ALL : PRINTED_NOTHING;
}

static enum printed print_tree(struct demangle_component *tree, int options,
                               struct output *output) {
    g_string_truncate(output->text, 0);
    if (setjmp(output->full))
        return PRINTED_PART;
    return cplus_demangle_print_callback(options, tree, collect, output) ? PRINTED_ALL
                                                                         : PRINTED_NOTHING;
}

/* Follows the scopes of a name, and puts `dots` for every list of arguments or parameters. */
static void shorten(struct demangle_component **at, struct demangle_component *dots,
                    unsigned *steps_left) {
    struct demangle_component *node = *at;
    if (!node || *steps_left == 0)
        return;
    --*steps_left;
    switch (node->type) {
    case DEMANGLE_COMPONENT_TEMPLATE:
        node->u.s_binary.right = dots;
        shorten(&node->u.s_binary.left, dots, steps_left);
        break;
    case DEMANGLE_COMPONENT_QUAL_NAME:
    case DEMANGLE_COMPONENT_LOCAL_NAME:
        shorten(&node->u.s_binary.right, dots, steps_left);
        shorten(&node->u.s_binary.left, dots, steps_left);
        break;
    case DEMANGLE_COMPONENT_TYPED_NAME:
    case DEMANGLE_COMPONENT_TAGGED_NAME:
    case DEMANGLE_COMPONENT_CONST_THIS:
        *at = node->u.s_binary.left;
        shorten(at, dots, steps_left);
        break;
    case DEMANGLE_COMPONENT_LAMBDA:
        node->u.s_unary_num.sub = dots;
        break;
    default:
        break;
    }
}

/* A tree can be printed only once, so each attempt parses anew. */
static enum printed print_cpp(const char *symbol, int options, bool shortened,
                              struct output *output) {
    g_autofree void *memory = NULL;
    struct demangle_component *tree =
        cplus_demangle_v3_components(symbol, options | DMGL_NO_RECURSE_LIMIT, &memory);
    if (!tree)
        return PRINTED_NOTHING;

    struct demangle_component dots = {0};
    cplus_demangle_fill_name(&dots, "...", 3);
    unsigned steps_left = shortened ? SCOPE_DEPTH_MAX : 0;
    shorten(&tree, &dots, &steps_left);
    return print_tree(tree, options, output);
}

/* Rust's newer symbols spell out the arguments of each generic function, as in "fold::<A, F>". */
static void drop_generic_arguments(GString *name) {
    size_t kept = 0;
    int depth = 0;
    for (const char *at = name->str; *at; at++) {
        if (depth > 0) {
            depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        } else if (strncmp(at, "::<", 3) == 0) {
            at += 2;
            depth = 1;
        } else {
            name->str[kept++] = *at;
        }
    }
    g_string_truncate(name, kept);
}

static enum printed print_name(const char *symbol, struct output *output) {
    if (!symbol_is_mangled(symbol) || strlen(symbol) > MANGLED_BYTES_MAX)
        return PRINTED_NOTHING;
    /* Rust's older names are valid C++ too, so Rust goes first. */
    struct output roomy = {.text = output->text, .limit = RUST_BYTES_MAX};
    enum printed printed = print_rust(symbol, &roomy);
    if (printed != PRINTED_NOTHING) {
        drop_generic_arguments(output->text);
        return printed;
    }
    printed = print_cpp(symbol, DMGL_ANSI, false, output);
    return printed == PRINTED_ALL ? printed : print_cpp(symbol, DMGL_ANSI, true, output);
}

/* Go has dots in its names, so only the suffixes that compilers are known to add are cut. */
static char *bare_symbol(const char *symbol) {
    static const char *const suffixes[] = {"@",           ".cold",      ".isra.", ".part.",
                                           ".constprop.", ".lto_priv.", ".llvm.", ".__uniq.",
                                           ".localalias", NULL};
    char *bare = g_strndup(symbol, strnlen(symbol, MANGLED_BYTES_MAX + 1));
    for (const char *const *suffix = suffixes; *suffix; suffix++) {
        char *found = strstr(bare, *suffix);
        if (found && found > bare && (**suffix == '@' || !g_ascii_isalpha(found[strlen(*suffix)])))
            *found = '\0';
    }
    return bare;
}

static void drop_abi_tags(GString *name) {
    for (const char *tag; (tag = strstr(name->str, "[abi:")) && strchr(tag, ']');)
        g_string_erase(name, tag - name->str, strchr(tag, ']') + 1 - tag);
}

bool symbol_is_mangled(const char *symbol) {
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

char *function_name(const char *symbol) {
    g_autofree char *bare = bare_symbol(symbol);
    struct output output = {.text = g_string_new(NULL), .limit = FUNCTION_NAME_BYTES_MAX};
    /* glibc calls its own functions through aliases with this prefix. */
    if (print_name(bare, &output) == PRINTED_NOTHING)
        g_string_assign(output.text, bare + (g_str_has_prefix(bare, "__GI_") ? 5 : 0));
    if (output.text->len > output.limit)
        g_string_append(g_string_truncate(output.text, output.limit), "...");
    drop_abi_tags(output.text);
    return g_string_free(output.text, FALSE);
}

char *function_signature(const char *symbol) {
    g_autofree char *bare = bare_symbol(symbol);
    struct output output = {.text = g_string_new(NULL), .limit = SIGNATURE_BYTES_MAX};
    bool printed =
        strlen(bare) <= MANGLED_BYTES_MAX && g_str_has_prefix(bare, "_Z") &&
        print_cpp(bare, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP, false, &output) == PRINTED_ALL;
    drop_abi_tags(output.text);
    return g_string_free(output.text, !printed);
}
