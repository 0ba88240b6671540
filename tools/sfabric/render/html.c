/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/render/html.h"

#include <string.h>

/* A state never rests on hue alone: each also has its own fill, border or mark. */
const char sf_html_style[] =
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1b2330;--soft:#5b6675;"
    "--line:#d5dae1;--free:#bfeccb;--free-line:#2f9150;--busy:#3565b0;--mixed:#b9cff2;"
    "--down:#c9ced6;--fault:#c2410c;--fault-fill:#ffd9a8;--nvlink:#4d8a00;--plain:#dfe8f5}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12161c;--card:#1c222b;--ink:#e4e8ee;"
    "--soft:#9aa5b4;--line:#364050;--free:#1d5231;--free-line:#4fbf74;--busy:#3a6cbd;"
    "--mixed:#27385a;--down:#434b57;--fault:#ff9d4d;--fault-fill:#6b3a0c;--nvlink:#8fd133;"
    "--plain:#2a3850}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;padding:20px 24px 40px;max-width:1500px;background:var(--page);"
    "color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:0}h2{font-size:17px;margin:24px 0 8px}\n"
    "h3,h4{font-size:14px;margin:0 0 6px}p{margin:4px 0}\n"
    "small,.soft{color:var(--soft);font-weight:400;font-size:13px}small{margin-left:6px}\n"
    ".row{display:flex;flex-wrap:wrap;gap:10px;align-items:stretch}\n"
    ".card{background:var(--card);border:1px solid var(--line);border-radius:8px;"
    "padding:10px 12px;max-width:100%}\n"
    ".card>h3{font-size:16px;margin:0}.pod{margin-top:8px}.pod>h4{margin-bottom:4px}\n"
    ".unit{border:1px solid var(--line);border-radius:6px;padding:6px 4px 8px 7px;max-width:100%}\n"
    ".unit h4{margin:0 3px 4px 0}.unit p{margin:4px 0 0;font-size:12px;width:0;min-width:100%}\n"
    ".nodes{display:flex;flex-wrap:wrap;gap:3px;min-width:min-content;max-width:100%}\n"
    ".node{display:inline-block;min-width:38px;padding:2px 3px;border-radius:4px;"
    "border:1px solid var(--line);background:var(--plain);text-align:center;color:inherit;"
    "text-decoration:none;font:11px/18px ui-monospace,monospace;white-space:nowrap}\n"
    ".free{background:var(--free);border-color:var(--free-line)}\n"
    ".busy{background:var(--busy);border-color:var(--busy);color:#fff}\n"
    ".mixed{background:var(--mixed);border-color:var(--busy);box-shadow:inset 0 -4px var(--busy)}\n"
    ".down{background:var(--down);text-decoration:line-through}\n"
    ".unpublished{background:none;color:inherit;border:1px dashed var(--soft)}\n"
    ".degraded{outline:2px solid var(--fault);outline-offset:-1px;font-weight:700}\n"
    ".degraded:not(.down){background:var(--fault-fill);color:inherit}\n"
    ".degraded.busy{box-shadow:inset 0 -6px var(--busy)}\n"
    ".unable{opacity:.35}.unable.degraded{opacity:.75}\n"
    ".legend{gap:4px 16px;margin:10px 0}.legend .node{min-width:24px;margin-right:5px}\n"
    ".warn{color:var(--fault);font-weight:600}\n"
    ".request{border-left:4px solid var(--free-line);margin:10px 0}\n"
    "td{padding:2px 14px 2px 0;vertical-align:top}td:first-child{font-weight:600;min-width:7em}\n"
    ".kind{max-width:min(470px,100%)}.kind:target{outline:2px solid var(--busy)}\n"
    "svg{display:block;max-width:100%;height:auto;margin:6px 0}\n"
    "svg text{fill:var(--ink);font:11px ui-monospace,monospace;text-anchor:middle}\n"
    "svg rect{fill:var(--plain);stroke:var(--soft)}\n"
    "svg path{fill:none;stroke:var(--nvlink);stroke-width:2}\n"
    "svg .switch{fill:var(--free);stroke:var(--nvlink)}\n"
    ".ports{gap:3px;margin:4px 0 8px}.ports .node{padding:2px 6px}\n"
    ".ports .compute{border-color:var(--busy);background:var(--mixed)}\n"
    ".ports .storage,.ports .other{background:none;border-color:var(--soft)}\n";

void sf_html_escape(struct sf_text *page, const char *string)
{
    while (*string) {
        size_t plain = strcspn(string, "&<>\"'");

        sf_text_append(page, string, plain);
        string += plain;
        if (*string)
            sf_text_printf(page, "&#%d;", *string++);
    }
}

void sf_html_flush(struct sf_text *page, struct sf_text *text)
{
    sf_html_escape(page, sf_text_get(text));
    page->failed |= text->failed;
    sf_text_free(text);
}
