/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why a job is refused or waits, in words. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plugin/core/place/admit.h"
#include "plugin/core/place/advice.h"
#include "plugin/core/place/compatible.h"
#include "plugin/core/place/fit.h"
#include "plugin/core/util/intern.h"

#define MAX_SURVEY_LINES 24

/* What a look at every node and lane shows. */
struct survey {
    const struct sf_problem *problem;
    bool alone;
    int closest; /* the node that fails the latest test, or -1 */
    enum sf_unfit closest_unfit;
    int blocked; /* a required node that does not fit, or -1 */
    enum sf_unfit blocked_unfit;
    int faulty; /* a node that would fit but for something that passes, or -1 */
    enum sf_unfit faulty_unfit;
    int faulty_count;
    int fitting;
    int required;

    int *nodes; /* of the largest lane */
    int node_count;
    int most;    /* of those, that whole segments can use */
    int64_t sum; /* of their capacities */
};

void sf_spread_format(const struct sf_spread *spread, const struct sf_spread *other,
                      struct sf_text *text)
{
    if (spread->domains != other->domains)
        sf_text_printf(text, "%d NVLink domain%s, ", spread->domains, sf_plural(spread->domains));
    if (spread->pods != other->pods)
        sf_text_printf(text, "%d pod%s, ", spread->pods, sf_plural(spread->pods));
    sf_text_printf(text, "%d unit%s", spread->units, sf_plural(spread->units));
}

static int note_lane(const struct sf_lane *lane, void *context)
{
    struct survey *survey = context;
    bool by_demand = survey->problem->shape.min_nodes <= 1;
    int64_t sum = 0;
    int fewest, most;

    sf_tree_bounds(survey->problem, lane->members, lane->count, &fewest, &most);
    for (int i = 0; i < lane->count; i++)
        sum += lane->members[i].capacity;
    if (survey->node_count && (by_demand ? sum <= survey->sum : most <= survey->most))
        return 0;
    for (int i = 0; i < lane->count; i++)
        survey->nodes[i] = lane->members[i].node;
    survey->node_count = lane->count;
    survey->most = MAX(most, 0);
    survey->sum = sum;
    return 0;
}

static bool is_closer(const struct survey *survey, int node, enum sf_unfit unfit)
{
    const struct sf_problem *problem = survey->problem;

    if (unfit != survey->closest_unfit || unfit != SF_UNFIT_GROUP)
        return unfit > survey->closest_unfit;
    return sf_fit_group_size(problem, node) > sf_fit_group_size(problem, survey->closest);
}

/* The caller frees survey->nodes. */
static void look(const struct sf_problem *problem, struct survey *survey)
{
    *survey = (struct survey){problem, sf_shape_one_node(&problem->shape), .closest = -1,
                              .blocked = -1, .faulty = -1};
    for (int i = 0; i < problem->cluster->node_count; i++)
        survey->required += problem->offers[i].required;
    for (int i = 0; i < problem->cluster->node_count; i++) {
        int capacity;
        enum sf_unfit unfit = sf_fit_node(problem, i, survey->alone, &capacity);

        if (survey->required && survey->required == problem->shape.max_nodes &&
            !problem->offers[i].required)
            continue;
        survey->fitting += !unfit;
        if (unfit && problem->offers[i].required && survey->blocked < 0) {
            survey->blocked = i;
            survey->blocked_unfit = unfit;
        }
        if (unfit >= SF_UNFIT_UNPUBLISHED && !survey->faulty_count++) {
            survey->faulty = i;
            survey->faulty_unfit = unfit;
        }
        if (unfit > SF_UNFIT_RESOURCES && unfit < SF_UNFIT_UNPUBLISHED &&
            is_closer(survey, i, unfit)) {
            survey->closest = i;
            survey->closest_unfit = unfit;
        }
    }
    survey->nodes = calloc((size_t)problem->cluster->node_count + 1, sizeof(int));
    if (survey->nodes && !survey->alone)
        sf_lane_each(problem, note_lane, survey);
}

static void say_node(const struct sf_problem *problem, int node, enum sf_unfit unfit,
                     struct sf_text *text)
{
    sf_text_printf(text, "%s ", problem->cluster->nodes[node].name);
    sf_fit_describe(problem, node, unfit, text);
}

/* "12 nodes", "64 GPUs" or "400 tasks": whichever the largest lane falls short of. */
static int say_need(const struct survey *survey, struct sf_text *text)
{
    const struct sf_shape *shape = &survey->problem->shape;
    bool by_demand =
        sf_shape_demand(shape) > 1 && (shape->min_nodes <= 1 || survey->most >= shape->min_nodes);
    int count = by_demand ? sf_shape_demand(shape) : shape->min_nodes;
    const char *what = "node";

    if (by_demand)
        what = shape->gpus ? "GPU" : "task";
    sf_text_printf(text, "%d %s%s", count, what, sf_plural(count));
    if (by_demand && shape->max_nodes && shape->max_nodes < count)
        sf_text_printf(text, " on %d node%s", shape->max_nodes, sf_plural(shape->max_nodes));
    if (survey->problem->request.segment > 1)
        sf_text_printf(text, " in segments of %d", survey->problem->request.segment);
    return by_demand ? (int)survey->sum : survey->most;
}

static void say_bound(const struct sf_request *request, struct sf_text *text)
{
    if (!request->network)
        sf_text_puts(text, "in one NVLink domain");
    else if (request->within)
        sf_text_printf(text, "in one %s", request->within == SF_WITHIN_UNIT ? "unit" : "pod");
    else
        sf_text_printf(text, "on one %s fabric", sf_layer_name(sf_request_layer(request)));
}

/* The name of what bounds the lane that a node is in. */
static const char *lane_name(const struct sf_problem *problem, int index)
{
    const struct sf_cluster *cluster = problem->cluster;
    const struct sf_node *node = &cluster->nodes[index];

    if (!problem->request.network)
        return node->domain < 0 ? "no domain" : cluster->domains[node->domain].name;
    if (problem->request.within == SF_WITHIN_UNIT)
        return cluster->units[node->unit].name;
    if (problem->request.within == SF_WITHIN_POD)
        return cluster->pods[node->pod].name;
    return cluster->fabrics[node->fabric].name;
}

/* Why the required nodes, which each fit, cannot be in one job. */
static void say_apart(const struct sf_problem *problem, struct sf_text *text)
{
    const struct sf_node *nodes = problem->cluster->nodes;
    int first = -1;

    for (int i = 0; i < problem->cluster->node_count; i++) {
        if (!problem->offers[i].required)
            continue;
        if (first < 0)
            first = i;

        const struct sf_node *a = &nodes[first], *b = &nodes[i];

        if (strcmp(lane_name(problem, first), lane_name(problem, i)) != 0) {
            sf_text_printf(text, "%s and %s are not ", a->name, b->name);
            say_bound(&problem->request, text);
            sf_text_printf(text, ": %s is in %s and %s in %s", a->name, lane_name(problem, first),
                           b->name, lane_name(problem, i));
            return;
        }
        if (a->nominal_rails != b->nominal_rails || a->nominal_gbps != b->nominal_gbps) {
            sf_text_printf(text, "%s has %d x %d Gb/s and %s %d x %d; a job's nodes must be alike",
                           a->name, a->nominal_rails, a->nominal_gbps, b->name, b->nominal_rails,
                           b->nominal_gbps);
            return;
        }
        if (sf_lane_common_pkey(problem->cluster, (int[]){first, i}, 2) < 0) {
            sf_text_printf(text, "%s and %s share no InfiniBand partition (PKey)", a->name,
                           b->name);
            return;
        }
    }
    sf_text_puts(text, "the nodes named have too few healthy rails or partitions in common");
}

static void say_too_large(const struct survey *survey, const char *partition, struct sf_text *text)
{
    const struct sf_problem *problem = survey->problem;
    int segment = problem->request.segment, most = problem->shape.max_nodes;

    if (segment && most && most / segment * segment < problem->shape.min_nodes) {
        sf_text_printf(text, "segment=%d does not divide %d node%s\n", segment, most,
                       sf_plural(most));
        return;
    }
    say_need(survey, text);
    sf_text_puts(text, " do not fit ");
    say_bound(&problem->request, text);
    sf_text_printf(text, " in partition %s\n", partition);
    if (!survey->node_count)
        return;
    sf_text_printf(text,
                   survey->required ? "those named, and others like them in %s, are %d node%s ("
                                    : "the largest is %s, with %d node%s (",
                   lane_name(problem, survey->nodes[0]), survey->node_count,
                   sf_plural(survey->node_count));
    sf_judge_format_nodes(problem->cluster, survey->nodes, survey->node_count, text);
    sf_text_puts(text, ")");
    if (survey->sum < problem->shape.gpus)
        sf_text_printf(text, ", which can give this job %d GPU%s%s", (int)survey->sum,
                       sf_plural((int)survey->sum),
                       problem->request.nvlink ? ", from one NVLink group each" : "");
    sf_text_puts(text, ". ");
}

void sf_judge_refusal(const struct sf_problem *asked, const char *partition, struct sf_text *text)
{
    struct sf_problem problem = *asked;
    struct survey survey;

    sf_place_trim(&problem, NULL);
    look(&problem, &survey);
    if (survey.blocked >= 0) {
        say_node(&problem, survey.blocked, survey.blocked_unfit, text);
        sf_text_puts(text, ", so it cannot keep --fabric=");
        sf_request_format(&asked->request, text);
        sf_text_puts(text, " for this job\n");
    } else if (!survey.fitting && survey.closest >= 0) {
        sf_text_printf(text, "no node in partition %s can keep --fabric=", partition);
        sf_request_format(&asked->request, text);
        sf_text_puts(text, " for this job\nthe closest: ");
        say_node(&problem, survey.closest, survey.closest_unfit, text);
        sf_text_puts(text, ". ");
    } else if (survey.required > 1 && !survey.node_count) {
        say_apart(&problem, text);
        sf_text_puts(text, "\n");
    } else {
        say_too_large(&survey, partition, text);
    }
    sf_advice_format(asked, survey.most, text);
    sf_text_puts(text, "\n");
    free(survey.nodes);
}

void sf_judge_waiting(const struct sf_problem *problem, struct sf_text *text)
{
    const struct sf_shape *shape = &problem->shape;
    struct survey survey;

    look(problem, &survey);
    if (survey.blocked >= 0) {
        say_node(problem, survey.blocked, survey.blocked_unfit, text);
        survey.faulty = -1;
    } else if (survey.alone) {
        int gpus = shape->gpus ? shape->gpus : shape->gpus_per_node;

        if (problem->request.nvlink && gpus > 1)
            sf_text_printf(text, "needs %d GPUs in one NVLink group; no node has them free", gpus);
        else
            sf_text_puts(text, "needs one node; none that suits it is free");
    } else if (survey.required > 1 && !survey.node_count) {
        say_apart(problem, text);
    } else {
        sf_text_puts(text, "needs ");

        int most = say_need(&survey, text);

        sf_text_puts(text, " ");
        say_bound(&problem->request, text);
        if (survey.node_count)
            sf_text_printf(text, "; the most free is %d, in %s", most,
                           lane_name(problem, survey.nodes[0]));
        else
            sf_text_puts(text, "; none is free");
    }
    if (survey.faulty >= 0) {
        sf_text_puts(text, "; ");
        say_node(problem, survey.faulty, survey.faulty_unfit, text);
        if (survey.faulty_count > 1)
            sf_text_printf(text, ", and %d more cannot be used", survey.faulty_count - 1);
    }
    free(survey.nodes);
}

static void say_state(const struct sf_problem *problem, int index, struct sf_text *text)
{
    const struct sf_cluster *cluster = problem->cluster;
    const struct sf_node *node = &cluster->nodes[index];
    int capacity;
    enum sf_unfit unfit =
        sf_fit_node(problem, index, sf_shape_one_node(&problem->shape), &capacity);

    sf_fit_describe(problem, index, unfit, text);
    if (unfit || node->fabric < 0)
        return;
    sf_text_printf(text, ": %s", cluster->fabrics[node->fabric].name);
    if (cluster->unit_count <= MAX_SURVEY_LINES / 2)
        sf_text_printf(text, ", unit %s", cluster->units[node->unit].name);
    sf_text_printf(text, ", %d x %d Gb/s", node->nominal_rails, node->nominal_gbps);
}

void sf_judge_survey(const struct sf_problem *problem, struct sf_text *text)
{
    int total = problem->cluster->node_count;
    struct sf_intern *states = sf_intern_create();
    int *state_of = calloc(2 * (size_t)total + 1, sizeof(int));

    for (int i = 0; states && state_of && i < total; i++) {
        struct sf_text state = {0};

        if (problem->offers[i].offered)
            say_state(problem, i, &state);
        state_of[i] = state.length ? sf_intern_add(states, state.data, state.length) : -1;
        sf_text_free(&state);
    }
    for (int s = 0; states && state_of && s < sf_intern_count(states); s++) {
        int *nodes = state_of + total;
        int count = 0;

        if (s == MAX_SURVEY_LINES) {
            sf_text_printf(text, "  and %d more groups; see sfabric show\n",
                           sf_intern_count(states) - s);
            break;
        }
        for (int i = 0; i < total; i++)
            if (state_of[i] == s)
                nodes[count++] = i;
        sf_text_puts(text, "  ");
        sf_judge_format_nodes(problem->cluster, nodes, count, text);
        sf_text_puts(text, count > 1 ? ": each " : " ");
        say_state(problem, nodes[0], text);
        sf_text_puts(text, "\n");
    }
    sf_intern_destroy(states);
    free(state_of);
}
