"""Which passages a model is given."""

from types import SimpleNamespace

from pawlwork.knowledge.answers.passages import select_passages
from pawlwork.knowledge.documents import Document, Hit
from pawlwork.models.model import ModelSpec


def test_a_table_of_contents_and_a_passage_without_room_give_way_to_later_hits():
    links = [f"[保修条款](page-{number}.html)" for number in range(4)]
    texts = {
        "first": "The tank holds 2.5 litres.",
        "contents": "\n".join(links),
        "long": "Rinse it. " * 500,
        "prose": "水箱损坏时请先联系客服并查看".join(links),
    }
    hits = [Hit(Document(id=name, title=name, text=text), 1, "", [text], "") for name, text in texts.items()]
    model = SimpleNamespace(spec=ModelSpec("ollama", "any"), context_window=4096)
    assert [passage.hit.document.id for passage in select_passages(model, hits)] == ["first", "prose"]
