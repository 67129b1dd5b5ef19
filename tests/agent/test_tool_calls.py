"""What a model is told of a tool, and how its call is read."""

from enum import Enum

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.models.messages import ToolCall


def test_a_call_with_a_raw_line_break_keeps_its_arguments():
    assert ToolCall(name="write_file", arguments='{"content": "a\nb"}').parsed_arguments == {"content": "a\nb"}


def test_a_schema_keeps_its_descriptions_and_has_no_references():
    size = Enum("Size", {"small": "small"})

    class Order(BaseModel):
        cup: size = Field(description="Which cup")
        pair: tuple[size, int]

    properties = Tool("order", "read", Order, str).spec.parameters["properties"]
    assert properties["cup"]["description"] == "Which cup" and properties["pair"]["prefixItems"][0]["enum"] == ["small"]
