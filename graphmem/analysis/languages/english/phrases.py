"""English phrases."""

from graphmem.analysis.languages.english.dates import COUNTING
from graphmem.analysis.languages.phrases import Phrases

_CHIEF = "main|major|key|top|common|recurring|overall|general|central|broad|big(?:gest)?"
_THEMES = "themes|topics?|subjects|ideas|issues|points|trends|stories|threads|takeaways"
_OVERVIEW_REQUEST = (
    rf"\b(?:(?:{_CHIEF}) (?:\w+ )?(?:{_THEMES})"
    r"|(?:main|central|overall) theme(?! (?:song|tune|music|park))"
    r"|(?:what|which) (?:are the )?(?:themes|topics|subjects|trends)"
    r"|(?:an|quick|brief|general) overview|^overview|overview (?:of|on)|big picture|gist"
    r"|summari[sz]e|summary of|recap|(?:is|'s|’s|been) (?:going on|happening)|what'?s new"
    r"|what (?:is|are) (?:all )?(?:this|these|it|they|the|my|our)(?: \w+)? (?:all )?about)\b"
)
# Beside the request itself: how it is asked for, how much is wanted, and what the space is called.
_ASKING = r"please|give|tell|show|list|describe|know|cover(?:s|ed)?|discuss(?:es|ed)?|appear"
_EXTENT = rf"brief(?:ly)?|short|high.level|important|whole|entire|across|all|{'|'.join(COUNTING)}"
_COLLECTION = (
    r"everything|here|corpus|collection|data(?:set)?|memory|material|space|news"
    r"|(?:doc|document|file|text|article|note|book|source|content|message|email)s?"
)
_SUMMARY = r"theme|overview|picture|gist|summar\w+|recap|going|happening|new"
_CORRECTION = (
    # Within a clause these are ordinary words: "create, update, delete", "to make that work".
    r"\b(?:(?:(?<![\w,] |\w\.)|(?:an?|one|quick|small|important) )"
    r"(?:correction|erratum|update|edit) ?[:,]"
    r"|(?:(?<!\w )|(?:actually|better|sorry|oops|wait|no|oh) )make that"
    r"|i (?:meant|misspoke)|(?<!from )scratch that"
    r"|my (?:mistake|bad)|(?:got|had) (?:that|it|this|the \w+) wrong|(?:i|we) (?:was|were) wrong"
    r"|(?:ignore|disregard|forget) (?:that|what i|my (?:last|earlier|previous))"
    r"|(?:sorry|oops|wait|no),? actually|changed (?:my|our) minds?|change of plans?)"
)
_UPDATE = (
    r"\b(?:actually|no longer|any ?more|instead|after all|now|turns out|cancell?ed"
    r"|(?:called|is) off"
    r"|postponed|rescheduled|(?:pushed|put) back|brought forward|moved|switched|changed|replace[sd]"
    r"|supersede[sd]|revised|corrected|(?:raised|lowered|increased|reduced|updated) to)\b"
)
_REPLYING = (
    r"(?:sa(?:y|id)|t(?:ell|old)|g[ai]ven?|wr[io]te|recommend|suggest|mention|advis|explain|propos"
    r"|list|provid|describ|shar|offer|outlin|show|creat|generat|draft)"
)
_EARLIER_REPLY = (
    rf"\b(?:(?:did|have|had) you|you(?:'ve|'d| had| have)|(?<!can )(?<!ould )(?<!do )(?<!will )you"
    rf"(?= (?:\w+ )?{_REPLYING})|your (?:\w+ )?(?:answer|reply|advice|suggestion|recommendation)s?"
    r"|(?:the )?assistant)\b"
)

PHRASES = Phrases(
    overview_request=_OVERVIEW_REQUEST,
    overview_word=rf"\b(?:{_CHIEF}|{_THEMES}|{_SUMMARY}|{_ASKING}|{_EXTENT}|{_COLLECTION})\b",
    latest=r"\b(?:latest|newest|most recent(?:ly)?|last time|current(?:ly)?|right now)\b",
    earliest=r"\b(?:earliest|first time|at first|originally|initially|(?:i|we|you) first)\b",
    change=r"\b(?:now|new|moved?|moves|relocated?|joined|joins|became|switched|promoted|appointed)\b",
    correction=_CORRECTION,
    update=_UPDATE,
    earlier_reply=_EARLIER_REPLY,
    list_request=(
        r"(?:^|\byou |\bplease )(?:list|enumerate|count)\b|\b(?:list of|how many)\b"
        r"|^(?:(?:show|give|name|find|get)(?: me)? |(?:what|who) are )?(?:all|every)\b"
        r"|^(?:which|what) (?:[\w-]+ ){0,3}?(?:\w+[^\Wsiu]s|people) (?:are|were|have|do|did)\b"
        r"|^who (?:are|were|works|lives)\b"
    ),
    list_word=r"\b(?:list|enumerate|count|show|give|name|find|get|all|every|many|please)\b",
    task_request=(
        r"(?:^|[.,?!] |\b(?:you|please|to) )(?:help|plan|write|draft|suggest|recommend|pick|choose"
        r"|make|create|book|schedule|organi[sz]e|prepare|set up"
        r"|(?:give|find) (?:me|us) (?:an?|some))\b"
        r"|\b(?:should|shall) (?:i|we)\b|\b(?:any|some) (?:tips|ideas|advice|suggestions)\b"
    ),
    danger=r"\b(?:allerg|emergenc|urgent|critical|danger|diagnos|outage|breach|important)",
    commitment=r"\b(?:must|never|always|deadline|due|promised?|decided|agreed|remember)\b",
    preference=r"\b(?:prefers?|likes?|loves?|hates?|wants?|needs?|goal|born|married|moved)\b",
    article="an?|the",
    connective="an?|the|of|in|on|at|to|for|by|with|and|or|as|is|was",
    trifle="an?|the|really|also",
    framing="an?|the|i|user|s|my|their|is|am",
    first_person="i|me|my|mine|we|us|our",
    speaker="i|me|my|myself|speaker|the speaker|the user",
    pronoun="he|she|it|they|we|you|him|her|them|his|its|their|this|that|our|your",
    third_person="he|him|his|she|her|hers|they|them|their|it|its|that|there",
    question_word=r"wh\w+|how|is|are|was|were|do|does|did",
    number_ending="st|nd|rd|th|s| (?:million|billion|percent|bc|ad)",
    relative_time="next|last|this|ago",
    abbreviation=(
        r"(?i:mrs?|ms|mx|dr|prof|rev|fr|hon|st|mt|ft|gen|col|maj|lt|capt|cmdr|adm|sgt|gov|sen|rep"
        r"|pres|messrs|mme|mlle|vs|cf|e\.g|i\.e|viz|approx|figs?|eq|vol|ch|pp)|ca|[bcdv]"
    ),
    abbreviation_before_number="(?i:nos?|p|art|sec|op|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec)",
    closing_abbreviation="(?i:inc|ltd|co|corp|bros|jr|sr|esq|al|dept|univ)",
    sentence_opener=(
        "The|This|That|These|Its?|S?[Hh]e|His|Her|They|Their|We|I|You|In|On|At|As|But|After|When"
        "|There|However"
    ),
    back_reference=r"(?:S?[Hh]e|Its?|They|Their|His|Her|But|And|So|Yet|This|That|Then|There)\b",
    speech=r"\b(?:I|[Ww]e|[Yy]ou|my|me|our)\b",
)
