/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/config/conf.h"

static struct sf_conf *parse(const char *text, struct sf_error *error)
{
    return sf_conf_parse(text, strlen(text), "fabric.conf", error);
}

static void a_file_as_an_editor_saves_it(void **state)
{
    struct sf_error error;
    struct sf_conf *conf = parse("\xef\xbb\xbf# policy\r\n"
                                 "  mode = Report   OnFault=warn # for now\r\n"
                                 "SetEnv=NCCL_IB_TC=41\r\n"
                                 "SetEnv=\"NOTE=a b # c\"\r\n"
                                 "PartitionName=gpu,big DefaultRequest=\"ib, wait=5\"\r\n"
                                 "SkipPorts=mlx5_1\r\n"
                                 "NodeName=a[01-02] Rails=8 \\\r\n"
                                 "\tNVLinkGroups=0,2/1,3-4 UsePorts=mlx5_0:1,mlx5_1\r\n"
                                 "FabricName=east Nodes=a[01-02],b1 Type=RoCE",
                                 &error);

    (void)state;
    assert_non_null(conf);
    assert_true(conf->policy.report_only);
    assert_int_equal(conf->policy.on_fault, SF_ON_FAULT_WARN);
    assert_string_equal(conf->policy.set_env, "NCCL_IB_TC=41\nNOTE=a b # c");
    assert_int_equal(sf_conf_default_request(conf, "big")->wait_seconds, 300);
    assert_true(sf_request_is_none(sf_conf_default_request(conf, "bi")));
    assert_int_equal(conf->fabrics[0].nodes.count, 3);
    assert_int_equal(conf->fabrics[0].line, 9);

    const struct sf_conf_node *node = sf_conf_find_node(conf, "a02");

    assert_int_equal(node->gpus, 5);
    assert_int_equal(node->groups.masks[1], 0x1a);
    assert_int_equal(sf_conf_choose_port(conf, node, "mlx5_1:2"), SF_PORT_USE);
    assert_int_equal(sf_conf_choose_port(conf, node, "mlx5_0:2"), SF_PORT_SKIP);
    assert_int_equal(sf_conf_choose_port(conf, NULL, "mlx5_1:1"), SF_PORT_SKIP);
    assert_int_equal(sf_conf_choose_port(conf, NULL, "mlx5_10:1"), SF_PORT_AUTO);
    sf_conf_destroy(conf);
}

static void errors_give_file_and_line(void **state)
{
    static const char *const cases[][2] = {
        {"\n\nMdoe=report", "fabric.conf:3: unknown key \"Mdoe\""},
        {"Mode=strict", "fabric.conf:1: Mode: expected enforce or report"},
        {"Mode=report\nMode=enforce", "fabric.conf:2: Mode= is given twice"},
        {"just words", "fabric.conf:1: expected Key=Value"},
        {"SetEnv=\"A=b", "fabric.conf:1: a quote is not closed"},
        {"SetEnv=9=b", "fabric.conf:1: SetEnv: expected NAME=value"},
        {"Rails=8", "fabric.conf:1: Rails= belongs on a line with NodeName="},
        {"Mode=report NodeName=a", "fabric.conf:1: NodeName= must start its line"},
        {"NodeName=a[1-", "fabric.conf:1: NodeName: \"a[1-\" is not a list of nodes"},
        {"NodeName=a[0-999]b[0-999]", "fabric.conf:1: NodeName: \"a[0-999]b[0-999]\" names more"},
        {"NodeName=a[1-2]\nNodeName=a2", "fabric.conf:2: a2 is listed twice"},
        {"NodeName=a Rails=65", "fabric.conf:1: Rails: expected a number from 0 to 64"},
        {"NodeName=a NVLinkGroups=0-1/1-2", "fabric.conf:1: NVLinkGroups: expected separate"},
        {"NodeName=a GPUs=2 NVLinkGroups=0-3", "fabric.conf:1: NVLinkGroups= names GPU 3"},
        {"PartitionName=gpu", "fabric.conf:1: PartitionName= needs DefaultRequest="},
        {"DefaultRequest=fast", "fabric.conf:1: DefaultRequest: unknown kind"},
        {"MapFile=map", "fabric.conf:1: MapFile: expected an absolute path"},
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        struct sf_error error;

        assert_null(parse(cases[i][0], &error));
        if (strncmp(error.text, cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("case %zu: %s", i, error.text);
    }
}

static void only_a_missing_file_gives_the_defaults(void **state)
{
    struct sf_error error;
    struct sf_conf *conf = sf_conf_load("/nonexistent/fabric.conf", &error);

    (void)state;
    assert_int_equal(conf->policy.max_requeues, 3);
    sf_conf_destroy(conf);
    assert_null(sf_conf_load("/dev/zero", &error));
    assert_string_equal(error.text, "/dev/zero: cannot read: not a regular file");
}

static void an_outline_needs_no_good_file(void **state)
{
    (void)state;
    assert_true(sf_conf_outline("MaxWiat=2h\nPartitionName=a defaultrequest = ib").may_bind);
    assert_true(sf_conf_outline("DefaultRequest=ib # Mode=report\n").may_bind);
    assert_false(sf_conf_outline("DefaultRequest=ib\nMaxWiat=2h Mode = \"Report\"").may_bind);
    assert_false(sf_conf_outline("#DefaultRequest=ib\nMaxWiat=2h\n").may_bind);
    assert_int_equal(sf_conf_outline(" # nothing\r\n\n").digest, 0);
    assert_int_equal(sf_conf_outline("# a\nMaxWait=1\n\n").digest,
                     sf_conf_outline("MaxWait=1").digest);
    assert_int_not_equal(sf_conf_outline("MaxWait=1").digest, sf_conf_outline("MaxWait=2").digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_as_an_editor_saves_it),
        cmocka_unit_test(errors_give_file_and_line),
        cmocka_unit_test(only_a_missing_file_gives_the_defaults),
        cmocka_unit_test(an_outline_needs_no_good_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
