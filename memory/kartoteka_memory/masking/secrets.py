"""Keys and tokens, known by their shape, and passwords, known by how people state them."""

import re

SECRET = "[secret]"

_PRIVATE_KEY = re.compile(
    # A key that was pasted without its last line is masked as far as its body goes.
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_TOKEN = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w-]{0,60}(?:[0-9A-Z]|\w{24}))[\w-]{20,}   # Anthropic, OpenAI
      | [sr]k_(?:live|test)_\w{10,} | whsec_\w{20,}     # Stripe
      | gh[pousr]_\w{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | xapp-[\w-]{20,}        # Slack
      | (?:AKIA|ASIA)[0-9A-Z]{16}\b                     # AWS
      | AIza[\w-]{30,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}   # Google
      | (?:hf|npm|gsk|shpat|dop_v1)_[A-Za-z0-9]{30,} | pypi-Ag[\w-]{30,}
      | SG\.[\w-]{16,}+\.[\w-]{16,} | hv[sb]\.[\w-]{24,}
      | k[kot]_[\w-]{40,}=*                               # our own
      | eyJ[\w-]{8,}+(?:\.[\w-]*+){2,4}(?<!\.)          # JWT
    )""",
    re.VERBOSE | re.ASCII,
)
_IN_URL_OR_HEADER = re.compile(
    r"""( ://[^\s/:@]{0,200}+: ) [^\s/]{1,200} (?=@)
      | ( hooks\.slack\.com/services/ | discord\.com/api/webhooks/ ) [\w/-]+
      | ( [?&](?:sig|signature|x-amz-signature|key|auth)= ) [\w%+/=.-]{16,}
      | ( \bbearer[ ]+ (?=[\w.~+/-]{0,40}[0-9]) | authorization["']?:[ ]*["']?basic[ ]+ ) [\w.~+/-]{8,}=*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HINT = re.compile(
    r"pas[sw]|p[/s]?w|ha[sś]e?[lł]|cred|pin|cv[vc]|token|secret|sekret|key|klucz"
    r"|://|bearer|basic|services/|webhooks/"
)
_PASSWORD = r"""pass?(?:word|wd|wort|phrase|code) | (?<=_) (?<!cgi_) (?<!proxy_) pass
    | (?<![^\W_]) (?: pwd | pswd? | pword | passw | has[lł](?:o|em|a) | ha[sś]le | hase[lł]ko )"""
# These have other meanings: a ski pass, and "na PW", which is by private message.
_WEAK_CUE = r"(?<![^\W_]) (?<!\bna[ ]) (?: p/?w | pass | creds | credentials | wi-?fi[ ]key )"
_STATED = re.compile(
    rf"(?: (?P<password> {_PASSWORD} ) | (?P<weak> {_WEAK_CUE} )"
    r"""
          | (?<![^\W_]) (?P<code> pin(?:[ ]code|[ ]number)? | cv[vc]2? )
          | token(?:em|u)? | secret | (?:api|secret|access|private|account|license)[ _-]?key
          | \bsekret | \bklucz(?:em)?[ ](?:api|dost[eę]pu|prywatny|licencyjny)
        ) (?![\w\]])
        (?: ["'*`]{0,2} [ ]{0,3} (?P<sign>:=|=>|[:=])
          | (?P<purpose> [ ](?:for|to|of|on|at|do|dla|od|w|na) (?:[ ][^\s:=]{1,60}){1,3}? )?
            (?: [ ]?(?P<colon>:) | (?:[ ](?P<verb>is[ ]now|is|was|to[ ]jest|to|brzmi|jest|na|[-–—])|['’]s):?[ ] )
          | [ ]
        ) [ ]{0,3} (?: (?<=:) \r?\n (?=\S{1,200}(?<!:)(?:\s|$)) )?""",
    re.VERBOSE | re.IGNORECASE,
)
# What hardly anything but a password looks like, such as Zima2024 or kotek12!
_STRONG = r"""(?-i: (?=[^\s(]{0,63}[a-z]) (?=[^\s(]{0,63}[0-9]) (?=[^\s(]{0,63}[A-Z!@#$%^&*]) )
    (?P<value> [^\s"'`()\[\]<>{}=]{7,63} [^\s"'`()\[\]<>{}=.,;:?] )"""
_CLAUSE_ENDS = r"(?= \)? (?: [.,;]? (?:\n|$) | [.,;][ ] | [ ](?:and|but|i|a|ale|oraz)[ ] ) )"
_ACCOUNT = r"(?: user(?:name)? | account | login\w* | kont[ao] | u[zż]ytkownik\w* | order | id )\b"
_NEAR_A_CUE = [
    re.compile(pattern, re.VERBOSE | re.IGNORECASE)
    for pattern in (
        (
            rf"(?: {_PASSWORD} | {_WEAK_CUE} ) (?: [ ] (?!{_ACCOUNT}) [^\W\d_]{{1,20}} ){{0,3}}"
            rf"(?: [,:]?[ ] | [ ][-=]>[ ] ) \(? {_STRONG} {_CLAUSE_ENDS}"
        ),
        (
            rf"(?<!\S) {_STRONG} [ ] (?: is[ ](?:my|the|our) | to (?:[ ](?:moje|nasze))? )"
            rf"(?:[ ](?:new|nowe))? [ ] (?: {_PASSWORD} | pw ) \b"
        ),
    )
]
_LETTERS_AND_DIGITS = re.compile(r"(?=.*[a-z])(?=.*[0-9!@#$%^&*])[^=(]{6,}$")
_QUOTED = re.compile(r"""["'`„“‘«]([^"'`”“’»\n]{1,200})["'`”“’»](?!\w)""")
_VALUE = re.compile(r"""\(?(\S*[^\s.,;)"'`])""")
_PHRASE = re.compile(
    r"[^\W\d_]+(?: [^\W\d_]+){0,5}?(?=$|[.,;!)\n]| (?:and|but|so|if|please|i|a|ale|oraz|wi[eę]c)\b)"
)
_NOT_A_WORD = re.compile(r"[\d_!@#$%^&*+=?~|\\].|[\d_@#$%^&*+=~|\\]|[a-z][A-Z]")
_NOT_A_SECRET = re.compile(
    r"\[|\*+$|https?://|\$\{|\{\{|<[\w -]+>|\d{1,3}[x%]?$|\d+-[a-z]+$|2fa$|\d\d?[./]\d\d?[./]\d{2,4}$"
    r"|\d{4}-\d\d-\d\d$|[\w.+-]+@[\w-]+\.[a-z.]+$"
    # Code, and the end of a word in bold: `$_POST['x']`, `--flag`, `manager**:`.
    r"|\$_[a-z]+\[|--[a-z]|[a-z]+\*\*:?$|1password$",
    re.IGNORECASE,
)
# What people say about a password, as opposed to what it is.
_TALK = frozenset(
    str.split("""a an the my your our his her their its it this that i you we not no too very so still now
    also in on at for to of with by from under wrong right correct incorrect invalid valid weak
    strong short long old new same different fine ok okay good bad safe secure insecure empty blank
    lost stolen broken forgotten unknown reset set sent gone due case private secret hard easy
    simple complex optional mandatory necessary temporary important what where how none null true
    false yes minimum maximum string log sign access nie za zbyt bardzo już juz ten ta to mój moje
    się sie jest w na do z od co coś cos jak brak tak tajemnica podstawa problem sekret nowe stare
    inne""")
)
_DESCRIBES = re.compile(r"\w{3,}(?:ed|ing|ly|[ai]ble|ive|ous|ful|less|[nłwt]e|ło)", re.IGNORECASE)


def mask_secrets(text: str) -> str:
    text = _TOKEN.sub(SECRET, text)
    if not _HINT.search(text.lower()):
        return text
    text = _PRIVATE_KEY.sub(SECRET, text)
    text = _IN_URL_OR_HEADER.sub(lambda match: match[match.lastindex or 0] + SECRET, text)
    pieces, done = [], 0
    for stated in _STATED.finditer(text):
        if stated.start() >= done and (span := _value(stated)):
            pieces += [text[done : span[0]], SECRET]
            done = span[1]
    text = "".join([*pieces, text[done:]])
    for pattern in _NEAR_A_CUE:
        text = pattern.sub(_without_value, text)
    return text


def _without_value(match: re.Match[str]) -> str:
    if _NOT_A_SECRET.match(match["value"]):
        return match[0]
    start, end = match.span("value")
    return match.string[match.start() : start] + SECRET + match.string[end : match.end()]


def _value(stated: re.Match[str]) -> tuple[int, int] | None:
    """Where the secret is that follows "password is", "token=" and the like, if one does."""
    text, start = stated.string, stated.end()
    quoted = _QUOTED.match(text, start)
    # The bound keeps text without spaces from being read again for each keyword in it.
    found = quoted or _VALUE.match(text, start, start + 1024)
    if not found:
        return None
    span = found.span(1)
    value = text[slice(*span)]
    if stated["code"]:
        return span if value.isdigit() and 3 <= len(value) <= 8 else None
    if _NOT_A_SECRET.match(value):
        return None
    odd = bool(_NOT_A_WORD.search(value))
    assigned = stated["sign"] or stated["colon"]
    if stated["weak"] and not stated["weak"].lower().endswith("w"):
        said = stated["sign"] or stated["verb"] in ("is", "is now") and not stated["purpose"]
        return span if said and _LETTERS_AND_DIGITS.match(value) else None
    if stated["weak"] and not stated["sign"]:
        return span if _LETTERS_AND_DIGITS.match(value) else None
    if not stated["password"] and not stated["weak"]:
        long_enough = len(value) >= (8 if assigned or stated["verb"] else 16)
        return span if long_enough and (odd or stated["sign"] == "=") and " " not in value else None
    if not assigned and not stated["verb"]:
        return span if odd and len(value) >= 6 else None
    if quoted or stated["sign"] == "=" or (odd and len(value) >= 4):
        return span
    if (stated["verb"] or "").lower() in ("jest", "na", "-", "–", "—"):
        return None
    return _plain_words(stated)


def _plain_words(stated: re.Match[str]) -> tuple[int, int] | None:
    """ "Swordfish" in "my password is swordfish", but not "too short" or "expired"."""
    phrase = _PHRASE.match(stated.string, stated.end())
    if not phrase:
        return None
    words = phrase[0].lower().split()
    # "Correct horse battery staple" opens with a word that would be talk on its own.
    telling = words[1:] if len(words) > 3 and len(words[0]) > 4 else words
    if not _TALK.isdisjoint(telling) or _DESCRIBES.fullmatch(words[0]):
        return None
    # "The password to unlock phones" is no statement, while Polish "hasło to ..." is one.
    english_to = stated["verb"] == "to" and stated[0].lower().startswith("p")
    return None if english_to and len(words) > 1 else phrase.span()
