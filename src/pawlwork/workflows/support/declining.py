"""Recognizes a model that declines in its own words, and a customer who asks for a person.

A model declines by speaking of itself or of its pages. What the company cannot do, or the customer cannot find, is part
of an answer.
"""

import re

_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|`[^`\n]*`|(?<=\w )\*\*[^*\n]*\*\*')
_CITATION = re.compile(r" ?\[\d{1,2}\]")
_CLAUSE_END = re.compile(r"[.!?,;:](?=\s|\Z)|[\n。\uff01\uff1f\uff0c\uff1b\uff1a]|\bbut\b", re.I)
_OPENS_A_CONDITION = re.compile(r"\b(?:if|when|whenever|unless|in case|where)\b|如果|假如|要是|若|一旦", re.I)
_CLOSES_A_CONDITION = re.compile(r"(?:时|的话|的时候)\Z")
_TO_SIMPLIFIED = str.maketrans(
    "沒無們這個說資訊關於幫檔頁確詢暫為識庫圍請轉", "没无们这个说资讯关于帮档页确询暂为识库围请转"
)

_SOME_WORDS = r"(?:[\w'-]+ ){0,3}?"
_ADVERBS = r"(?:(?:\w+ly|just|still|also|even|quite) )*"
_CANNOT = (
    rf"(?:'m|'re| am| are| was| were)? {_ADVERBS}"
    r"(?:can ?not|can't|could ?n[o']t|unable to|(?:not|wasn't|weren't|aren't|won't be|haven't been) (?:able|allowed) to"
    rf"|not in a position to|have no way to) {_ADVERBS}"
)
_DOES_NOT = rf"(?:do|does|did)(?:n't| not) {_ADVERBS}(?:(?:seem|appear) to )?"
_FACTS = r"(?:information|info|details?|answers?|specifics|guidance|mention)"
_PAGES = (
    r"(?:pages|help page|articles?|documents?|documentation|docs|help cent(?:re|er)|knowledge base|sources"
    r"|search results|materials?|resources|FAQs?|information (?:I have|available|provided))"
)
_ENGLISH = (
    rf"\bI{_CANNOT}(?:find|locate|answer|see|say|tell|confirm|verify|determine|help|assist|provide|give|offer|advise"
    r"|comment|speak|discuss|look|check|access|share|be sure)\b",
    rf"\bwe{_CANNOT}(?:answer|(?:find|locate) (?:anything|that|this|it|{_SOME_WORDS}{_FACTS}))\b",
    rf"\bI {_ADVERBS}(?:{_DOES_NOT}(?:know|see|find)|have(?:n't| not) found|found (?:no|nothing)|have no idea)\b",
    rf"\b(?:I|we) {_ADVERBS}(?:{_DOES_NOT}have|have no|lack) {_SOME_WORDS}{_FACTS}\b",
    rf"\bI {_ADVERBS}(?:{_DOES_NOT}have (?:access|anything|that|any data)|have nothing|have no (?:access|data))\b",
    rf"\bI(?:'m| am) {_ADVERBS}(?:not {_ADVERBS}(?:sure|certain|aware|seeing|finding)|unsure)\b"
    r"(?! (?:I (?:understand|follow)|(?:what|which) (?:\w+ )?you))",
    r"\bI can only (?:help|answer|assist)\b",
    rf"\b{_DOES_NOT}(?:mention|go into)\b",
    rf"\b(?:{_PAGES}|page|manual|guide) {_SOME_WORDS}{_DOES_NOT}(?:say|specify|state|cover|address|answer|explain)\b",
    rf"\b{_PAGES} {_SOME_WORDS}{_DOES_NOT}(?:list|include|contain|provide|have|give|describe|indicate|show|tell)\b",
    rf"\b(?:{_PAGES}|page) (?:\w+ ){{0,4}}?(?:says? nothing|(?:is|are) silent|(?:has|have|contains?) no {_FACTS})\b",
    rf"\bno (?:\w+ )?{_FACTS} (?:about|on|of|regarding|(?:is |was )?(?:available|found|given))\b",
    rf"\b(?:nothing|none|no {_FACTS}) (?:\w+ ){{0,4}}?(?:in|on|of) (?:the|our|my|these) (?:\w+ )?{_PAGES}\b",
    rf"(?:n't|\bnot) {_ADVERBS}(?:mentioned|specified|stated|documented)\b",
    rf"(?:n't|\bnot) {_SOME_WORDS}(?:in|by|on) (?:the|our|my|any of (?:the|our)) (?:\w+ )?{_PAGES}\b",
    r"\b(?:outside|beyond|out) (?:of )?(?:what I|my (?:scope|knowledge|remit|expertise|area|abilit)|the scope of)",
    r"(?:n't|\bnot) something I(?: can|'m able| am able| have| know)\b",
)

_ZH_ADVERBS = "(?:这边|这里|暂时|目前|现在|暂|也|还|并|确实|实在|真的|恐怕|可能)*"
_ZH_CANNOT = "(?:无法|不能|没法|没有?办法|未能|没能)(?:[为给向替][您你])?(?:准确|直接)?"
_ZH_FOUND_NOTHING = "(?:(?:没有?|未能?|没能|无法)(?:找|查|查询|查找|搜索|检索)到|[找查]不到|无法(?:回答|解答))"
_CHINESE = (
    f"我{_ZH_ADVERBS}{_ZH_CANNOT}(?:找到|查|回答|解答|答复|确认|确定|提供|告|判断|给出|帮|协助|获取)",
    f"我{_ZH_ADVERBS}(?:不(?:是很|太)?(?:知道|清楚|确定|了解)(?![您你](?:指|说|问|的意思))|帮不[了上]|答不[上了]|回答不了)",
    f"(?:\\A(?:很?抱歉)?|我们?|[中里]){_ZH_ADVERBS}{_ZH_FOUND_NOTHING}",
    f"(?:文档|帮助页面|资料|帮助中心|知识库|文章|手册|说明书)[中里上内]?{_ZH_ADVERBS}(?:都|均)?(?:没|未|无|不包[含括]|不涉及)",
    "(?:没有?|未)(?:明确|具体)?(?:提到|提及|写明|记载)",
    "(?:没有|暂无|缺少|未找到|没找到)(?:找到)?(?:任何)?(?:关于|有关|相关|这方面|.{1,12}(?:相关|方面)).{0,20}(?:信息|资料|说明|内容|资讯|介绍)",
    "超出了?(?:我|帮助|知识库).{0,10}范围|不在我.{0,10}范围|我只能(?:回答|解答|协助)",
)
_OTHER_LANGUAGES = (
    r"\b(?:ich (?:\w+ ){0,3}?keine (?:\w+ )?(?:Informationen|Angaben)|weiß ich (?:leider )?nicht|nicht beantworten)\b",
    r"\bje (?:n'ai pas (?:trouvé|d'informations?|cette information)|ne (?:sais pas|trouve pas|peux pas répondre))\b",
    r"\bno (?:tengo (?:\w+ )?información|(?:he encontrado|encuentro|encontré) |puedo responder|lo sé)",
    r"\bnão (?:tenho (?:\w+ )?informaç|encontrei|consigo responder|sei\b)",
    r"\bnon (?:ho (?:trovato|(?:\w+ )?informazion)|posso rispondere|lo so\b)",
    r"\bik (?:\w+ ){0,4}?(?:geen informatie|niet beantwoorden)\b|\bweet ik (?:helaas )?niet\b",
    "情報[はが](?:見つかりません|ありません|ございません)|記載(?:[はが]ありません|されていません)|お答えできません",
    "정보[가는를] (?:없|찾을 수 없|찾지 못)|답변(?:을 )?드릴 수 없",
)
_DECLINING = re.compile("|".join((*_ENGLISH, *_CHINESE, *_OTHER_LANGUAGES)), re.I)
# These could also be part of an answer, so they count only in a draft that cites nothing.
_WEAKLY_DECLINING = re.compile(rf"\bI{_CANNOT}(?!wait|believe|thank|agree)|{_ZH_FOUND_NOTHING}", re.I)

_APOLOGY = re.compile(
    r"\b(?:(?:sorry|apolog\w+)\b(?! (?:to hear|for|about|that you|you))|unfortunately|I'm afraid)"
    r"|(?:抱歉|对不起|不好意思|很遗憾)(?!.{0,3}[给让][您你])",
    re.I,
)
_ASKS_FOR_A_PERSON = re.compile(
    r"\b(?:(?:talk|speak|chat) (?:to|with)|(?:connect|transfer|put) me (?:through )?(?:to|with)|get me|want|need) "
    r"(?:an? |the |your )?(?:real |live |actual |support )?(?:human|person|agent|representative|operator|manager)\b"
    r"|\b(?:talk|speak) (?:to|with) some(?:one|body)\b|\A\W*(?:human|agent|operator|representative)(?:\W+please)?\W*\Z"
    r"|转人工|人工(?:客服|服务)|[找要](?:真人|人工(?!智能))|\A人工\W*\Z",
    re.I,
)


def declines_in_words(text: str, has_citations: bool, page_text: str = "") -> bool:
    """Return whether the text leaves the question, or a part of it, open. What it copies from a page does not count."""
    own_words = _QUOTED.sub(" ", _CITATION.sub("", _normalize(text))).replace("*", "")
    page_text = _normalize(page_text).casefold()
    for clause in map(str.strip, _CLAUSE_END.split(own_words)):
        phrase = _DECLINING.search(clause)
        if not phrase and not has_citations:
            phrase = _WEAKLY_DECLINING.search(clause)
        if not phrase:
            continue
        is_condition = _OPENS_A_CONDITION.search(clause, 0, phrase.start()) or _CLOSES_A_CONDITION.search(clause)
        if not is_condition and clause.casefold() not in page_text:
            return True
    return False


def apologizes(text: str) -> bool:
    """Sympathy, as in "sorry to hear that", is no apology for a missing answer."""
    return bool(_APOLOGY.search(_normalize(text)))


def asks_for_a_person(question: str) -> bool:
    return bool(_ASKS_FOR_A_PERSON.search(_normalize(question)))


def _normalize(text: str) -> str:
    return text.replace("\u2019", "'").translate(_TO_SIMPLIFIED)
