"""The programs that only look, by name. They run in the read-only sandbox, so their options need no analysis.

Left out is whatever would give a wrong answer there: programs that need the network, and those that report
on processes, disks or the environment.
"""

import re
from collections.abc import Callable
from pathlib import Path

from lsp_agent.permissions.read_only import usage_of
from lsp_agent.permissions.shell import parse
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import (
    FIND_ACTIONS,
    find_commands,
    hidden_scripts,
    is_harmless_variable,
    split_git,
    unwrapped,
)

_MAX_DEPTH = 4
_TAKE_FOLDERS = "ack ag cloc eza fd fdfind file readlink realpath scc tokei tree"
PROGRAMS = f"""{_TAKE_FOLDERS}
    : arch awk b2sum base32 base64 basename bat bc break bzcat cat cd cksum cmp column comm continue cut date
    diff dirname du echo egrep exit expand expr false fgrep fmt fold gawk grep head hexdump iconv join jq ldd
    less ls mawk md5sum more nl nm nproc objdump od paste pr printf pwd read readelf rev rg sed seq sha1sum
    sha256sum sha512sum shasum shuf size sleep sort stat strings tac tail test tr true type uname unexpand
    uniq wc whereis which whoami xmllint xxd xzcat yq zcat zgrep zipinfo zstdcat
""".split()
_LIST = r"(?:-l|--(?:list|(?:no-)?(?:contains|merged)|points-at|sort|format))\b"
_NO_CHANGE = (
    r"(?!(?:.*[ ])?(?:-[a-z]*[dDfmMcCu]|--(?:delete|force|move|copy|(?:un)?set-up|edit)\S*)(?:[ ]|$))"
)
_SUBCOMMANDS = re.compile(
    rf"""(?:
      git[ ](?: blame|cat-file|check-attr|check-ignore|cherry|count-objects|describe|diff|for-each-ref|grep
              | log|ls-files|ls-tree|merge-base|name-rev|rev-list|rev-parse|shortlog|show|show-branch|show-ref
              | stash[ ](?:list|show) | submodule[ ]status | lfs[ ]ls-files | remote[ ]get-url
              | (?:remote(?:[ ]-v|[ ]--verbose)?|submodule|symbolic-ref(?:[ ]-\S+)*[ ]\S+)$
              | (?:branch|tag)(?=[ ]{_NO_CHANGE}|$)(?:(?:[ ]-\S+)*$|(?:[ ]-\S+)*[ ]{_LIST}.*)
              | config(?:[ ]-\S+)*[ ](?:--get\S*|--list|-l|get|list|(?<!unset[ ])[\w.-]+\.\w+$)
              # With these options they print files, and nothing checks which.
              | status(?!.*[ ](?:-\w*v|--verb))
              | (?:diff-tree|reflog(?![ ](?:exp|del|dr)))(?!.*[ ](?:-[pu]|--pat)) )
    | (?:npm|pnpm|yarn|bun[ ]pm)[ ](?:ls|list|explain|why|root|prefix|pkg[ ]get|run$)
    | (?:(?:python[\d.]*[ ]-m|uv)[ ])?pip[\d.]*[ ](?:list|show|freeze|check|tree)(?!.*[ ](?:-[ou]|--[ou]))
    | python[\d.]*[ ]-m[ ]json\.tool(?:[ ]-\S+)*(?:[ ]\S+)?$
    | cargo[ ](?:tree|metadata|pkgid|locate-project) | go[ ](?:list|doc|env(?![ ]-[wu])|mod[ ](?:graph|why))
    | (?:bundle|gem)[ ](?:list|show|info) | command[ ]-[vV] | unzip[ ]-[lp] | tar[ ](?:-?[zjJv]*t\w*|--list)
    | \S+[ ](?:--version|--help|-version|-V)$ | (?:node|npm|pnpm|yarn|ruby|perl|php|lua|gcc|tsc)[ ]-v$
    | (?:git|go|helm|terraform|openssl|zig)[ ]version$
    | (?:git|npm|pip3?|uv|cargo|go)[ ][\w-]+[ ](?:--help|-h)$
    )(?:[ ]|$)""",
    re.VERBOSE,
)
_EDITS = re.compile(
    r"(?:g?awk|yq) (?:.* )?(?:-i|--in-?place)|(?:tree|iconv|shuf|xmllint) (?:.* )?(?:-o|--output)\b"
)
_XARGS_VALUE = re.compile(r"-\w*[IELPdns]|--(?:max-args|max-procs|delimiter)")
_VARIABLE = re.compile(r"\$\{?([A-Z_]\w*)")


def only_looks(command: str, is_visible: Callable[[Word], bool], depth: int = 0) -> bool:
    """`is_visible` tells whether the sandbox shows a path as it really is."""
    script = parse(command)
    if script.doubt or script.outputs or depth > _MAX_DEPTH:
        return False
    assignments = [word for part in script.parts for word in part.assignments]
    own = {word.text.partition("=")[0] for word in assignments}
    values = [*script.loop_items, *(Word.plain(word.text.partition("=")[2]) for word in assignments)]
    unknown = (word for part in script.parts for word in part.words if not word.known)
    inherited = {name for word in unknown for name in _VARIABLE.findall(word.text)} - own
    if (
        "PATH" in own
        or inherited - {"PATH", "USER", "SHELL", "VIRTUAL_ENV"}
        or not all(map(is_visible, values))
    ):
        return False
    return all(
        _looks(part.words, is_visible, depth)
        and all(is_harmless_variable(word) or word.text.startswith("IFS=") for word in part.assignments)
        for part in script.parts
        if part.words
    )


def _looks(words: list[Word], is_visible: Callable[[Word], bool], depth: int) -> bool:
    words = unwrapped(words)
    if not words or not words[0].known or "/" in (name := words[0].text) or depth > _MAX_DEPTH:
        return False
    texts = [word.text for word in ([words[0], *split_git(words)[1]] if name == "git" else words)]
    text = " ".join(re.sub(r"\s", "_", each) for each in texts)
    if _SUBCOMMANDS.match(text) or text == "git":
        return True
    if name == "find":
        writes = any(each in FIND_ACTIONS and not each.startswith("-exec") for each in texts)
        return not writes and all(_looks(each, is_visible, depth + 1) for each in find_commands(words))
    if name == "xargs":
        start = 1
        while start < len(words) and texts[start].startswith("-"):
            start += 2 if _XARGS_VALUE.fullmatch(texts[start]) else 1
        return start >= len(words) or _looks([*words[start:], Word.plain("{}")], is_visible, depth + 1)
    if name in ("sh", "bash"):
        return texts[1:2] == ["-c"] and any(
            only_looks(s, is_visible, depth + 1) for s in hidden_scripts(words)[:1]
        )
    if name in _TAKE_FOLDERS.split():
        runs = name.startswith("fd") and re.search(r" (?:-\w*[xX]\b|--exec)", text)
        if runs or not all(map(is_visible, words[1:])):
            return False
    writes = name in ("sed", "sort", "uniq") and bool(usage_of(words, Path()).changes)
    return name in PROGRAMS and text != "cd" and not (writes or _EDITS.match(text))
