"""The words by which a sentence looks like a standing rule, in the commonest languages."""

import re

_FIRM = r"""
never always must mustn't forever forbidden prohibited banned mandatory off.limits rules? remember whenever
from_now_on going_forward henceforth at_all_times under_no_circumstances (?:every|each)_time
for_the_rest_of not_allowed may_not
nie niemals immer stets muss müssen regeln? verboten keinesfalls ab_(?:jetzt|sofort) auf_keinen_fall
jamais toujours doit doivent règles? interdit désormais dorénavant
nunca jamás siempre deben? reglas? prohibido a_partir_de_a[hg]ora sempre devem? regras? proibido
mai deve devono regol[ae] vietato d'ora_in_poi nooit altijd moet moeten aldrig aldri alltid altid
nigdy zawsze zasada nikdy vždy asla daima her_zaman kural koskaan aina soha mindig niciodată întotdeauna
никогда всегда нельзя правил[оа] долж(?:ен|н[аоы]) запрещено впредь обязательно ніколи завжди ποτέ πάντα
jangan selalu không_bao_giờ luôn
"""
# Scripts without spaces, or in which a word takes prefixes.
_FIRM_ANYWHERE = """
永远 永遠 始终 始終 总是 總是 一律 必须 必須 禁止 不得 绝不 切勿 不要 不许 不准 规则 規則 从现在 今后
決して 絶対 常に 必ず いつも 今後 ルール ないで てはいけ てはなら 절대 항상 반드시 금지 규칙 앞으로 마세요
أبد دائم يجب ممنوع هرگز همیشه תמיד לעולם אסור कभी हमेशा ห้าม เสมอ
"""
_FIRM_OPENINGS = "do_not don't dont no avoid only every all important"
_MILD = r"""
do_not don't dont should shouldn't avoid prefer only every instead_of rather_than make_sure ensure
before_you after_you unless convention
nicht keine?n? nur verwende benutze ne n'\w+ évite[rz]? utilise[rz]? no evita usa use não non niet geen
не только используй(?:те)?
"""
_MILD_ANYWHERE = "不能 别 只 使用 使って ください 사용"
_MILD_OPENINGS = "keep stop leave stick follow write each any we our i_(?:want|like)"


def _pattern(words: str, anywhere: str, openings: str) -> re.Pattern[str]:
    def any_of(listed: str) -> str:
        return "|".join(listed.split()).replace("_", r"\s{1,3}").replace("'", "['\u2019]")

    opening = rf"\A[\W\d]{{0,12}}(?:(?:please|also|and|but),? )?(?:{any_of(openings)})\b"
    return re.compile(rf"{opening}|\b(?:{any_of(words)})\b|{any_of(anywhere)}", re.IGNORECASE)


FIRM = _pattern(_FIRM, _FIRM_ANYWHERE, _FIRM_OPENINGS)
MILD = _pattern(_MILD, _MILD_ANYWHERE, _MILD_OPENINGS)
