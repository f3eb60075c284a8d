"""A brief goes to another vendor, so what looks like a credential is masked in it."""

import pytest

from openharness_client.handoff.masking import MASK, masked
from tests.client.handoff.briefs import brief
from tests.support.transcripts import Claude

# Put together here, so that no scanner takes this file for a leak.
SECRET = "Zq7" + "x9Kd2" * 7
PREFIXES = ("sk-ant-api03-", "ghp_", "xoxb-", "AIza", "whsec_", "gsk_", "xai-", "dop_v1_", "SG.")


@pytest.mark.parametrize(
    "text",
    [
        *(f"use {prefix}{SECRET}." for prefix in PREFIXES),
        *(f"{name}={SECRET} make" for name in ("API_KEY", "export DB_PASSWORD", "--token")),
        f"postgres://me:{SECRET}@db/app",
        f"git clone https://{SECRET}@example.com/app",
        f'curl -H "Authorization: Bearer {SECRET}"',
        f'{{"client_secret": "{SECRET}"}}',
        f'{{\\"password\\": \\"{SECRET}\\"}}',
        f"the password is {SECRET}",
        f"export STRIPE_KEY={SECRET}",
        f'STRIPE_KEY = "{SECRET}"',
        f'apiKey := "{SECRET}"',
        f"POSTGRES_PASSWORD: {'letters' * 30}{SECRET}",
        f"curl -s -u me:{SECRET} localhost",
        f"AWS_SECRET_ACCESS_KEY: {SECRET}",
        f"eyJ{SECRET}.{SECRET}.{SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n{SECRET}",
        f"ghp_\x1b[0m{SECRET}",
        f"https://hooks.slack.com/services/T01/B02/{SECRET}",
        f"https://discord.com/api/webhooks/1234/{SECRET}",
        f"https://example.com/a?sig={SECRET}&b=1",
    ],
)
def test_a_credential_is_masked_wherever_it_stands(tmp_path, text):
    transcript = Claude(tmp_path, "/p").prompt(text).prompt(text).prompt(f"{'x ' * 9000}{text}")
    transcript._use("Bash", {"command": f"pytest; {text}"}, f"1 failed in 1s\n{text}", True)
    transcript.answer(text)

    result = brief(transcript.path)

    assert SECRET[-12:] not in result
    assert result.count(MASK) >= 6


@pytest.mark.parametrize("max_bytes", range(1000, 4000, 230))
def test_a_cut_lays_no_part_of_a_key_bare(tmp_path, max_bytes):
    body = f"{SECRET}\n" * 200
    key = f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----"
    transcript = Claude(tmp_path, "/p").prompt(f"ghp_{SECRET} " * 9000).prompt("x " * 9000 + key)

    assert "x9Kd2" not in brief(transcript.path, max_bytes)


def test_show_masks_unless_told_not_to_since_a_brief_sends_the_next_agent_there(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt(f"Deploy with ghp_{SECRET}")
    transcript.tool(f"{'x ' * 70}ghp_{SECRET}", f"API_KEY={SECRET}").answer("Done")

    for flags in (["--full"], ["--json"], ["--line", 1], ["--turn", -1], ["--turn", 1]):
        shown = sandbox.ohctl("show", transcript.path, *flags).stdout
        assert MASK in shown
        assert "x9Kd2" not in shown
    assert sandbox.ohctl("show", transcript.path, "--full", "--unmasked").stdout.count(SECRET) == 3


def test_a_listing_masks_the_prompts_that_it_shows(sandbox):
    transcript = Claude(sandbox.home, "/p").prompt(f"Deploy with ghp_{SECRET}").answer("Done")

    for command in (["sessions"], ["session", transcript.id], ["search", "Done"]):
        assert f"Deploy with {MASK}" in sandbox.ohctl(*command).stdout


@pytest.mark.parametrize("query", ["Deploy", "ghp_", "Zq7", "tonight"])
def test_search_masks_the_text_around_a_match(sandbox, query):
    Claude(sandbox.home, "/p").prompt("Go").answer(f"Deploy with ghp_{SECRET * 6} tonight")

    assert f"Deploy with {MASK} tonight" in sandbox.ohctl("search", query).stdout


@pytest.mark.parametrize("value", [")(x9Kd2", ",x9Kd2", "+x9Kd2+", "db_password"])
def test_a_quoted_password_may_look_like_code(value):
    assert masked(f'connect(password="{value}")') == f'connect(password="{MASK}")'


@pytest.mark.parametrize("value", ["hunter2x", "pa$$w0rd", "Tr0ub4dor&3", "9$up&down"])
@pytest.mark.parametrize(
    "form",
    [
        "the password is `{}`",
        "the password for staging is {}",
        "**Password:** {}",
        "**Password**: `{}`",
        "- password: {}",
        'password = "{}"',
        "DB_PASSWORD={}",
        "DB_PASS='{}'",
        "mysql -u root -p{} shop",
        "login --password {} now",
        "sshpass -p {} ssh host",
        "redis://:{}@cache",
    ],
)
def test_a_password_is_masked_whole_and_nothing_beside_it(form, value):
    assert masked(form.format(value)) == form.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Fix the token bucket in sk-learn-compatible-estimators",
        "token=read_token() and password == given",
        "max_tokens=4096, see https://example.com:8080/a@b",
        "commit 1d1b57a0c9e1d1b57a0c9e1d1b57a0c9e1d1b57a; TOKEN=$TOKEN",
        "SORT_KEY=operator.itemgetter(1); docker run -u 1000:1000 app",
        'token: "{{ .Env.GITHUB_TOKEN }}" and GH_TOKEN: ${{ secrets.GH_TOKEN }}',
        'password = "<your password>", API_KEY=${API_KEY} or API_KEY=your-api-key-here',
        "postgres://me:${PASSWORD}@db/app and ssh://git@example.com/app",
        'api_key = os.environ["API_KEY"]; token: string; the password is wrong',
        "mysql -u root -p shop --port=3306; mkdir -p a1/b2",
        "--- PASS: TestParse2Files (0.00s)",
        'CACHE_KEY = "users"',
    ],
)
def test_ordinary_text_and_placeholders_are_not_masked(text):
    assert masked(text) == text


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ["token=", "sk-", "eyJ", "://a:", "bearer ", "\x1b]", "secret: ", "mysql ", "_KEY='"]
)
def test_masking_a_long_run_of_near_misses_ends(piece):
    """A pattern that searched to the end from each piece would outlast the test's time limit."""
    assert masked(piece * (500_000 // len(piece)) + "(")


@pytest.mark.parametrize(
    "form",
    [
        "Server=db;Uid=sa;Pwd={};",
        "user admin, pass: {}",
        "Das Passwort ist {}",
        "mot de passe : {}",
        "密码：{}",
        "| password | {} |",
        "<password>{}</password>",
        "define('DB_PASSWORD', '{}');",
        'config["password"] = "{}"',
        'password: str = "{}"',
        'password     = "{}"',
        "docker login -u me -p {} host",
        "redis-cli -a {} ping",
        "CREATE USER a IDENTIFIED BY '{}';",
        "postgres://me@corp:{}@db/app",
        "- name: DB_PASSWORD\n  value: {}",
        "Password:\n{}",
        "echo '{}' | sudo -S make install",
        "echo {} | docker login -u me --password-stdin",
    ],
)
@pytest.mark.parametrize("value", ["abc123", "Winter24?~x"])
def test_a_password_is_masked_in_the_forms_of_code_tools_and_other_languages(form, value):
    assert masked(form.format(value)) == form.format(MASK)


def test_a_password_in_an_address_may_hold_a_slash():
    assert masked("postgres://me:wJ/al+rXU@db/app") == f"postgres://me:{MASK}@db/app"


@pytest.mark.parametrize(
    "form",
    [
        "**Password:** {}",
        "login --password {} now",
        "ALTER USER a PASSWORD '{}';",
        "the password is {}",
        "The password for the staging box is {}. Use it.",
        "my passphrase was {}, I think",
        "I changed the admin password to {} today",
        "log in as user bob with password {}",
        "use admin / {} to get in",
        "login: bob / {}",
        "sign in with admin/{}.",
        "me@example.com / {}",
    ],
)
def test_a_password_needs_no_digit(form):
    assert masked(form.format("correcthorse")) == form.format(MASK)


@pytest.mark.parametrize(
    "form",
    [
        "here is the key: {}",
        "SECRET_KEY_BASE={}",
        "GH_PAT={}",
        '"Authorization": "Basic {}"',
        "Cookie: session={}; a=b",
        "https://example.com/v1?key={}&a=b",
        'openaiKey: "{}"',
        "client-key-data: {}",
    ],
)
@pytest.mark.parametrize("value", [SECRET, "9f86d081" * 4])
def test_a_random_word_near_a_credentials_name_is_masked(form, value):
    assert masked(form.format(value)) == form.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "login(password=password, token=self.token, api_key=settings.API_KEY, secret=None)",
        "credentials: 'same-origin', eos_token=\"</s>\", the token is `undefined`",
        "password: string\nPRIMARY_KEY: customer_id\nOPENAI_API_KEY=sk-...\nPWD=/home/dev1/app",
        "http://localhost:5173?email=a@example.com",
        "find /var/lib/mysql -print; docker run --name mysql -p3306:3306 mysql",
        "hf_hub_download_with_retries_v2, pk_customer_orders_2024_partition",
        f"The token fix is in {'1d1b57a0c9' * 4}, for the key getOAuth2ClientFromConfig",
        "all tests pass 100%, pass user1 to it, and pass: 12",
        "The password is hashed, the password is always required, a password is invalid",
        "if the password is too short, or the password was missing; enter the password to continue",
        "admin / editor / viewer roles, an admin / user split, the login page in admin/views.py",
        "the login / logout flow, and sign in / sign out",
        'answer = getpass("Password: ").strip()',
        "def ask(prompt='Password: ', stream=None):",
        'url = base + "?token=" + token + "&page=1"',
        'if line.startswith("DB_PASSWORD="): return line',
        "connect(token=access_token, password=db_password)",
        "password: SecretStr\ntoken: Uint8Array",
        "the password is reset after login, and the password is made of words",
    ],
)
def test_ordinary_code_is_not_masked(text):
    assert masked(text) == text
