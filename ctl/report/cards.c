#include "report/cards.h"

#include <inttypes.h>

#include "explain/caveats.h"
#include "explain/frames.h"
#include "explain/phrases.h"
#include "explain/roster.h"
#include "render/wording.h"

#define ACTIVE_CARDS_MAX 6
#define IDLE_CARDS_MAX 3

struct deck {
    json_object *cards;
    const struct verdict *verdict;
    struct call_tree *tree;
};

/* Marks `place` by its distance from the leaf. */
static void set_place(json_object *card, const struct call_tree *tree, guint node,
                      const struct frame *place) {
    g_autoptr(GArray) path = call_tree_path(tree, node);
    for (guint i = 0; place && i < path->len; i++) {
        if (call_site_at(tree, g_array_index(path, guint, path->len - 1 - i))->frame == place) {
            json_set_number(card, "place", i);
            return;
        }
    }
}

static json_object *add_card(const struct deck *deck, const char *role, const char *title,
                             const char *text, const struct finding *finding) {
    json_object *card = json_append_object(deck->cards);
    guint node = call_tree_add_user(deck->tree, finding->stack);
    json_set_text(card, "role", role);
    json_set_text(card, "title", title);
    json_set_text(card, "text", text);
    json_set_text(card, "state", thread_state_name(finding->state));
    json_set_number(card, "stack", node);
    json_set_number(card, "kernel_stack",
                    call_tree_add_kernel(deck->tree, CALL_ROOT, finding->evidence, finding->cause));
    if (finding->stack && finding->stack->end != STACK_COMPLETE)
        json_set_text(card, "remark", stack_end_explanation(finding->stack->end));
    if (!cause_is_external(finding->cause))
        set_place(card, deck->tree, node, finding_place(finding));
    return card;
}

static char *finding_text(const struct deck *deck, const struct finding *finding) {
    GString *text = g_string_new(NULL);
    if (finding->state == STATE_UNKNOWN)
        g_string_append(text, "what it did was not recorded");
    else
        phrase_loss(text, deck->verdict->history, finding);
    phrase_second_cause(text, finding);
    return g_string_free(text, FALSE);
}

static void add_thread(const struct deck *deck, const char *role, const struct timeline *thread,
                       const struct finding *finding) {
    g_autofree char *text = finding_text(deck, finding);
    json_set_number(add_card(deck, role, thread->name, text, finding), "tid", thread->tid);
}

static void add_link(const struct deck *deck, guint index) {
    const struct link *link = link_at(deck->verdict->chain, index);
    bool is_plain = link->timeline && link->relation != RELATION_PREEMPTED && link->rivals == 0 &&
                    link->pid == deck->verdict->history->slow->pid;
    g_autofree char *text =
        is_plain ? finding_text(deck, &link->finding) : wording_link(deck->verdict, index);
    json_object *card = add_card(deck, "link", link->thread, text, &link->finding);
    json_set_number(card, "tid", link->tid);
    json_set_text(card, "relation", relation_name(link->relation));
    if (link->finding.stack && link->finding.evidence == link->act)
        json_set_text(card, "remark", "This is its stack at that moment.");
}

static void add_idlers(const struct deck *deck, const struct idlers *group) {
    g_autofree char *title =
        g_strdup_printf("%" PRIu64 " thread%s", group->count, group->count == 1 ? "" : "s");
    struct finding finding = {.stack = group->stack, .state = STATE_UNKNOWN};
    add_card(deck, "idle", title, group->stack ? "no notable work recorded" : "no stack recorded",
             &finding);
}

static void add_roster(const struct deck *deck) {
    AUTO(roster) roster = roster_new(deck->verdict);
    for (guint i = 0; i < MIN(roster->active->len, ACTIVE_CARDS_MAX); i++) {
        const struct activity *activity = &g_array_index(roster->active, struct activity, i);
        add_thread(deck, "active", activity->thread,
                   activity->work.ns ? &activity->work : &activity->finding);
    }
    for (guint i = 0; i < MIN(roster->idle->len, IDLE_CARDS_MAX); i++)
        add_idlers(deck, &g_array_index(roster->idle, struct idlers, i));
}

void cards_add(json_object *cards, const struct verdict *verdict, struct call_tree *tree) {
    struct deck deck = {cards, verdict, tree};
    if (verdict->snapshot->info->trigger == TRIGGER_DUMP && !verdict->deadlock_tid) {
        add_roster(&deck);
        return;
    }
    add_thread(&deck, "slow", verdict->history->slow, &verdict->finding);
    for (guint i = 0; i < verdict->chain->len; i++)
        add_link(&deck, i);
}
