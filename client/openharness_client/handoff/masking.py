"""Masks what looks like a credential, because a brief goes to another vendor.

The rules are our own: detect-secrets takes longer to import than a brief takes to write, and it
knows few of these forms.
"""

import re
from collections.abc import Iterator

from openharness_client.handoff.text import printable

MASK = "[masked]"

# Keys of well-known services begin with these. All but the `_BARE_PREFIXES` end in `-`, `_` or `.`.
_BARE_PREFIXES = ("AIza", "dapi", "ATATT")
_PREFIXES = (
    r"gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[a-z]-|xapp-|ya29\.|GOCSPX-|[srp]k[-_]"
    r"|whsec_|gsk_|xai-|pplx-|r8_|nvapi-|tvly-|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|ntn_|sbp_"
    rf"|sntry[su]_|dckr_pat_|hv[sb]\.|glsa_|SG\.|AGE-SECRET-KEY-|{'|'.join(_BARE_PREFIXES)}"
)
LONGEST_PREFIX = 20
_TRANSLATIONS = ("contraseña", "senha", "пароль", "密码", "密碼", "パスワード", "비밀번호")
_PASSWORD = rf"(?:(?i:pass(?:wor[dt]|wd|phrase)|mot de passe|{'|'.join(_TRANSLATIONS)})|\b[Pp]wd)"
_NAME = (
    rf"(?:{_PASSWORD}|(?i:secret|token|credentials?"
    r"|(?:api|access|account|private|secret)[ _-]?key))"
)
_VARIABLE = r"(?:(?<!PRIMARY)(?<!FOREIGN)_KEY|_PASS|_PWD|PASSWORD|SECRET|_TOKEN)"
# This joins a name to its value, as `=`, `:` or "is" does. Quotes (escaped, in nested JSON), a
# type annotation or Markdown's emphasis may surround the sign.
_IS = (
    r"""[\\"'`*\]]{0,4}(?:: str\w{0,3})?[ \t]{0,20}(?::=|=>|[:=：]| ist?:?|是)\*{0,2}[ \t]{0,20}"""
)
_QUOTE = r"""\\{0,3}["'`]"""
# A quote with code after it closes a string, as in `input("Password: ").strip()`.
_OPENING_QUOTE = rf"{_QUOTE}(?![),]{{1,3}}[:;]?\s|\)\.\w{{1,40}}\(| [+%] )"
_QUOTED = r"""(?:[^"'`\\\n]|\\(?![\\"']))"""
# An ampersand is a part of the value, unless another parameter or command follows it.
_BARE = r"""(?:[^\s"'`&;,()\[\\]|&(?!&|\w{1,40}=))"""
_HAS_DIGIT = r"(?=[^\s\d]{0,200}\d)"
_SNAKE_CASE = r"(?:[a-z\d]{1,12}_){3,9}[a-z\d]{1,12}\b"
# A word ends before the punctuation of its sentence.
_WORD = r"""[^\s"'`<>|,;()\[\]{}\\，。]{5,200}[^\s"'`<>|,;()\[\]{}\\，。.:]"""
_NO_CODE = r"(?![\w.]{1,200}[(\[])"

# In a sentence, a word of plain letters is taken for the password unless it reads as English there,
# as in "the password is wrong", "… is hashed" or "… is always …".
_ORDINARY_WORD = (
    r"(?i:[a-z-]*(?:ed|ing|ly|[ai]ble|ive|al|ent|ary|ous|ure|less|tion|thing|where)"
    r"|also|already|always|never|only|just|still|then|there|here|very|more|most|either|neither"
    r"|about|above|below|from|inside|into|over|under|with|within|without|like|that|this|what|their"
    r"|your|same|both|part|some|wrong|right|(?:in)?correct|(?:in)?valid|empty|blank|weak|strong"
    r"|short(?:er)?|long(?:er)?|good|fine|okay|safe|plain(?:text)?|random|unique|unset|default"
    r"|(?:un)?known|hidden|shown|given|taken|written|chosen|broken|kept|read|lost|left|gone|held"
    r"|reset|made|built|found)"
)
_PLAIN_WORD = rf"(?!{_ORDINARY_WORD}\b)([A-Za-z][A-Za-z_-]{{3,200}})(?![^\s,.;)]|\.\w)"
# A password may follow a user's name and a slash, as in "admin / X". A role there is no password.
_ACCOUNT = r"\b(?:[Aa]dmin|[Aa]dministrator|root|[\w.+-]{1,60}@[\w.-]{1,60})"
_LOGIN = r"\b(?i:log ?in|sign in|credentials|creds)(?:(?: \S{1,40}){0,4}?(?::| with| as| are| is)) "
_ROLE = r"(?i:user|editor|viewer|member|owner|guest|staff|manager|moderator|non-\w+|sudo|home)s?\b"
_AFTER_SLASH = rf"(?!{_ROLE}|\S{{1,200}} /)([^\s\"'`<>|,;()/]{{3,200}}[^\s\"'`<>|,;()/.:])(?![\w/])"

# The one group of each of these patterns is the secret.
_PRIVATE_KEYS = (
    r"(-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?s:.*?)(?:-----END [A-Z ]{1,60}-----|\Z))",
    # The end of a long text may begin inside a key.
    r"\A([\w+/=\s\\]+-----END [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----)",
)
_PREFIXED_KEY = (
    rf"(?<![\w-])((?:{_PREFIXES})(?!{_SNAKE_CASE})(?=[\w-]{{0,200}}[\dA-Z])"
    r"[\w-]{20,}(?:\.[\w-]{20,})?)"
)

# A rule is a pattern, whose one group is the secret, and the words without which it cannot match.
# A pattern is compiled and run only if one of its words is in the text, since both are slow.
_PASSWORDS = ("passw", "passp", "de passe", "pwd", *_TRANSLATIONS)
_NAMED = (*_PASSWORDS, "secret", "token", "key", "credential")
# "key" is common in code, so the rules with `_NAME` look for the word before it.
_KINDS_OF_KEY = ("api", "access", "account", "private")
_NAME_WORDS = (*_PASSWORDS, "secret", "token", "credential", *_KINDS_OF_KEY)
# A match of one of these rules begins on the line of its word, and ends there or soon after.
_LINE_RULES = (
    (("akia", "asia"), r"\b((?:AKIA|ASIA)[0-9A-Z]{16})"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+)"),  # a JSON web token
    (("://",), r"""://[^\s:/]{0,200}:(?!\d{1,5}[?/])([^\s/]{1,500}|[\w+=/]{1,200})@"""),
    (
        ("sudo -s", "-stdin"),
        r"""\becho (?:-n )?["']?([^\s"'|]+)["']? ?\| ?(?:sudo -S|[^\n|;]{0,200}-password-stdin)""",
    ),
    (("://",), rf"://{_HAS_DIGIT}([\w-]{{16,500}})(?::\S{{0,20}})?@"),
    (
        ("hook", "/bot"),
        r"(?:hooks\.slack\.com/\w+|/api/webhooks|webhook\.office\.com|hooks\.zapier\.com)"
        r"/([\w/@-]{16,})|api\.telegram\.org/bot([\w:-]{16,})",
    ),
    (("sig",), r"(?i:[?&](?:sig|[\w-]{0,20}signature)=)([\w%+/=-]{16,})"),
    (
        ("bearer ", "authorization"),
        r"(?i:\bbearer |authorization:? {0,3}(?:basic|token) )"
        r"(?=[^\s\d]{0,200}[\d=])([\w.~+/=-]{8,})",
    ),
    (("curl ",), r"""\bcurl [^\n]{0,500}?(?:-u|--user)[ =]["']?[^\s:]{1,200}:([^\s"']+)"""),
    (
        ("mysql", "mariadb", "sshpass", "redis-cli", " login "),
        r"(?:(?<!lib/)\b(?:mysql|mariadb)[^\n|;]{0,200}? -p(?!\d+:\d)|\bsshpass -p ?"
        r"""|\bredis-cli[^\n|;]{0,200}? -a | login [^\n|;]{0,200}?-p )["']?([^\s"']+)""",
    ),
    (
        ("identified by", *_PASSWORDS),
        r"""(?:(?i:identified by)|PASSWORD['"]?,?|[Pp]assword['"],|--password) ['"]([^'"\n]+)"""
        r"""|--password ([^\s"'-]\S{3,})|<password>([^<\n]+)""",
    ),
    # A word with a digit after the sign is a password, and so is any word that ends the line.
    (
        ("pass", "pw", *_PASSWORDS),
        rf"(?:(?:{_PASSWORD}|\b[Pp]ass(?=[:=])|\bpw)(?:{_IS}\n?| \| )|PASSWORD\s{{1,20}}value: )"
        rf"{_HAS_DIGIT}{_NO_CODE}(?!\S{{0,200}}&\w{{1,40}}=)({_WORD})",
    ),
    (_PASSWORDS, rf"(?m){_PASSWORD}\*{{0,2}}[:：]\*{{0,2}} ({_WORD})$"),
    (
        _PASSWORDS,
        rf"{_PASSWORD}(?: (?:for|of|to)(?: \S{{1,40}}){{1,3}}?)? (?:is|was) {_PLAIN_WORD}",
    ),
    (
        ("password",),
        r"(?i:\b(?:(?:re)?set|changed?)(?: \S{1,40}){0,3}? password to"
        rf"|\b(?:user|username|as) \S{{1,60}} (?:and|with)(?: the)? password) {_PLAIN_WORD}",
    ),
    ((" / ",), rf"(?<!/ )(?:{_ACCOUNT}|{_LOGIN}[\w.-]{{1,40}}) / {_AFTER_SLASH}"),
    (("admin/", "root/"), rf"{_LOGIN}(?:admin|root)/(?!\S{{1,200}}\.\w){_AFTER_SLASH}"),
    (_NAME_WORDS, rf"{_NAME}{_IS}{_OPENING_QUOTE}({_QUOTED}{{4,}})"),
    (_NAME_WORDS, rf"{_NAME}=(?!=){_NO_CODE}({_BARE}{{4,}})"),
    (
        _NAME_WORDS,
        rf"{_NAME}(?:(?: (?:for|of|to)(?: \S{{1,40}}){{1,3}}?)?{_IS}| )(?:{_QUOTE})?"
        rf"{_HAS_DIGIT}{_NO_CODE}([\w+/=!#%^*@$&-]{{8,}}(?:\.[\w-]+)*)",
    ),
    # After a variable's name, as in a .env or a compose file, the value needs no digit.
    (
        ("_pass", *_NAMED),
        rf"{_VARIABLE}(?:{_IS}{_OPENING_QUOTE}({_QUOTED}{{8,}})"
        rf"|(?:=|: ){_NO_CODE}({_BARE}{{8,}}))",
    ),
)
# These values only stand for a secret, and are left as they are.
_PLACEHOLDER = (
    r"\$(?:[{(]|[A-Z_][A-Z\d_]*$|[a-z_]+$)|\{\{|[{<%][\w ./|-]+[}>%]$|\[masked\]|[*xX.…]+$"
    r"|(?i:your[_ -])|process\.env\.|os\.environ|\w{1,8}-\.\.\.$"
    r"|(?:self|this|settings|config|args|options|req|user)\.[A-Za-z_.]+$"
    r"|(?i:none|null|true|false|undefined|string|required|optional|include|same-origin|omit)$"
    r"|(?:SecretStr|Uint8Array)$"
)
# An argument such as `access_token` in `f(token=access_token)` is a variable.
_ARGUMENT = r"[a-z_]+=[a-z_]+_(?:token|password|secret|key)[,)]"
# A random-looking word soon after one of these is a credential, whatever stands between the two.
_HINTS = (*_NAMED, "auth", "cookie", "_pat", "_pass")
HINT_CHARACTERS = 40
_LONG_WORD = r"(?<![\w/+.-])[A-Za-z\d][\w+/-]{15,}+={0,2}(?!\.\w)"
_RULE_WORDS = frozenset(word for words, _ in _LINE_RULES for word in words).union(_HINTS)
# "key" finds the lines on which a kind of key matters.
_LINE_WORDS = _RULE_WORDS.difference(_KINDS_OF_KEY)
# A secret on a later line than its word begins within this many characters.
REACH_CHARACTERS = 120


def masked(text: str) -> str:
    """Printable text without credentials. Call it before cutting, as half a key is not noticed."""
    text = printable(text)
    if "PRIVATE KEY" in text:
        for pattern in _PRIVATE_KEYS:
            text = re.sub(pattern, _without_secret, text)
    if _has_prefix_before_long_word(text):
        text = re.sub(_PREFIXED_KEY, _without_secret, text)
    # The other patterns are slow, so they run only where one of their words is.
    pieces: list[str] = []
    done = 0
    for start, end in _lines_with_words(text):
        pieces += (text[done:start], _masked_lines(text[start:end]))
        done = end
    return "".join(pieces) + text[done:]


def _has_prefix_before_long_word(text: str) -> bool:
    """A quick test for `_PREFIXED_KEY`, which is slow because it has to try nearly every letter."""
    ends = (sign.end() for sign in re.finditer(r"[-_.](?=[\w-]{20})", text))
    return any(prefix in text for prefix in _BARE_PREFIXES) or any(
        re.search(rf"(?:{_PREFIXES})\Z", text[max(0, end - LONGEST_PREFIX) : end]) for end in ends
    )


def _masked_lines(text: str) -> str:
    lower = text.lower()
    present = {word for word in _RULE_WORDS if word in lower}
    for words, pattern in _LINE_RULES:
        if not present.isdisjoint(words):
            text = re.sub(pattern, _without_secret, text)
    return text if present.isdisjoint(_HINTS) else re.sub(_LONG_WORD, _without_random_word, text)


def _lines_with_words(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each run of whole lines in which a line rule or a hint may match."""
    # Of all letters only U+0130 gets longer in lower case, which would shift the positions.
    lower = text.replace("\u0130", "I").lower()
    start = end = 0
    for position in sorted(one for word in _LINE_WORDS for one in _positions(word, lower)):
        if position > end:
            if end:
                yield start, end
            start = text.rfind("\n", 0, position) + 1
        if position + REACH_CHARACTERS > end:
            line_end = text.find("\n", position + REACH_CHARACTERS)
            end = line_end if line_end >= 0 else len(text)
    if end:
        yield start, end


def _positions(word: str, text: str) -> Iterator[int]:
    position = text.find(word)
    while position >= 0:
        yield position
        position = text.find(word, position + 1)


def _without_random_word(match: re.Match[str]) -> str:
    word = match[0]
    before = match.string[max(0, match.start() - HINT_CHARACTERS) : match.start()].lower()
    is_commit = re.fullmatch(r"[\da-f]{40}", word)
    if is_commit or not any(hint in before for hint in _HINTS):
        return word
    # A name is made of words, while a random one changes between cases and digits all the time.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", word)
    is_mixed = word not in (word.lower(), word.upper()) and sum(map(len, runs)) < 2.6 * len(runs)
    return MASK if is_mixed or re.search(r"[\da-f]{32}", word) else word


def _without_secret(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    value = match.string[start:end]
    is_passed_on = match.string.endswith(f"{value}=", 0, start)  # as in `f(token=token)`
    is_argument = re.fullmatch(_ARGUMENT, match.string[match.start() : end + 1])
    if is_passed_on or is_argument or re.match(_PLACEHOLDER, value):
        return match[0]
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
