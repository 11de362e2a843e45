"""Which files are secrets: by their own name, or that of what they are a copy of."""

import random

import pytest

from tests.support.files import write

SECRETS = """.env .env.local prod.env .dev.vars .dev.vars.staging terraform.tfvars prod.auto.tfvars.json
    terraform.tfstate client_secret_1.json client_secrets.json AuthKey.p8 AuthKey_2X9R4HXF34.p8 server.key
    id_ed25519 github_rsa credentials.json gcp-credentials.json secrets.yml secrets.production.yaml .secrets
    serviceAccountKey.json app-firebase-adminsdk-x1.json token.json key.properties local.settings.json
    .npmrc .netrc .my.cnf gha-creds-1f.json kubeconfig .kube/config .docker/config.json wp-config.php"""
ORDINARY = """.env.example .env.sample .env-template .env.local.example example.env .dev.vars.example
    terraform.tfvars.example example.tfvars secrets.example.yml client_secret.example.json id_rsa.pub ca.pem
    main.tf variables.tf settings.py environment.yml secrets.py client_secret.go credentials.ts credentials.md
    token.py tokens.json Token.json key.rs keys.json locales/auth.json config kube/config backup.sh
    .env.d.ts .env.schema id_rsa_test.go"""
COPIES = [
    *(
        "{name}" + ending
        for ending in (".bak", ".backup", "~", ".orig", ".old", ".save", ".1", ".~2~", "_old")
    ),
    *(
        "{name}" + ending
        for ending in (".gz", ".tar.gz", ".zip", ".2025-01-31", ".1735689600.backup", ".BAK")
    ),
    *("{stem}" + mark + "{suffix}" for mark in (" copy", " copy 2", " (1)", "(1)", " - Copy", ".old", "-2")),
    *("#{name}#", ".{bare}.swp", ".{bare}.un~", "Copy of {name}", "backup_{name}"),
]


def copy_of(path, form):
    return path.with_name(
        form.format(name=path.name, stem=path.stem, suffix=path.suffix, bare=path.name.removeprefix("."))
    )


def test_secrets_and_their_copies_need_a_yes(rules, project):
    readable = rules().policy.reader()
    paths = [copy_of(project / name, form) for name in SECRETS.split() for form in ["{name}", *COPIES]]
    paths += [project / name for name in (".ssh.bak/config", "old/.aws (1)/config", ".ssh.tar.gz", "env.bak")]
    assert [path.name for path in paths if readable(path)] == []


def test_source_and_templates_stay_free_with_their_backups(rules, project):
    readable = rules().policy.reader()
    forms = ["{name}", "{name}.bak", "{name}~", ".{bare}.swp"]
    paths = [copy_of(project / name, form) for name in ORDINARY.split() for form in forms]
    assert [path.name for path in paths if not readable(path)] == []


def test_a_copy_of_a_copy_is_a_secret_too(rules, project):
    chance, readable = random.Random(1), rules().policy.reader()
    for _ in range(1000):
        path = project / chance.choice(SECRETS.split())
        for form in chance.choices(COPIES, k=2):
            path = copy_of(path, form)
        assert not readable(path), path.name


@pytest.mark.parametrize("name", ["terraform.tfstate.backup", "credentials (1).json", "AuthKey.p8.gz"])
def test_the_shell_asks_before_it_shows_a_copy(rules, project, name):
    write(project, {f"infra/{name}": "KEY=1\n"})
    judge, path = rules(allow=["Bash"]), f"'infra/{name}'"
    commands = [f"{reader} {path}" for reader in ("cat", "head", "zcat", "gunzip -c", "zgrep KEY", "cat <")]
    commands += ["cat infra/*", "grep -r KEY .", "rg KEY infra"]
    assert [command for command in commands if judge.shell(command).decision != "ask"] == []
    always = judge.file("Read", f"infra/{name}").suggestion
    assert judge.file("Read", f"infra/{name}", extra=always).decision == "allow"


def test_the_backup_of_a_denied_file_needs_a_yes(rules, project):
    write(project, {"config/prod.yml": ""})
    judge = rules(deny=["Read(config/prod.yml)"], allow=["Read"])
    for name in ("config/prod.yml~", "config/.prod.yml.swp", "config/prod (1).yml"):
        verdict = judge.file("Read", name)
        assert verdict.decision == "ask" and "a copy of config/prod.yml" in verdict.reason
        assert judge.file("Read", name, extra=verdict.suggestion).decision == "allow"
    assert judge.file("Read", "config/dev.yml~").decision == "allow"
