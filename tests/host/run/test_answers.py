import numpy as np
import pytest

from edgeagent.arrays import to_value
from edgeagent.errors import InputError
from edgeagent.model.graph import Model, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgehost.run.answers import Answers


@pytest.fixture
def answers(tmp_path):
    def answers(labels, **outputs):
        arrays = {name: np.float32(values) for name, values in outputs.items()}
        tensors = [Tensor(name, "float32", array.shape) for name, array in arrays.items()]
        indices = tuple(range(len(tensors)))
        model = write_model(Model([Subgraph(tensors, [], indices, indices)]))
        (tmp_path / "labels.txt").write_text(labels)
        reader = Answers(model, model.signature(), tmp_path / "labels.txt")
        found = reader.of([to_value(array) for array in arrays.values()])
        return [(answer["label"], answer["score"]) for answer in found]

    return answers


def test_one_score_is_the_second_classes_probability(answers):
    assert answers("cat\ndog", score=[[0.25]]) == [("cat", 0.75), ("dog", 0.25)]


def test_a_logit_takes_only_one_name(answers):
    assert answers("dog", score=[[-3]]) == [("dog", -3)]
    with pytest.raises(InputError, match="no probability"):
        answers("cat\ndog", score=[[-3]])


@pytest.mark.parametrize(
    "labels", ["person\ncat", "???\nperson\ncat", "__background__\nperson\ncat", "1 person\n2 cat"]
)
def test_a_detector_counts_from_its_first_real_class(answers, labels):
    found = answers(labels, boxes=[[[0, 0, 1, 1]]], classes=[[1]], scores=[[0.5]], count=[1])
    assert found == [("cat", 0.5)]


def test_the_object_detection_apis_graphs_count_the_background(answers):
    outputs = {"boxes": [[[0, 0, 1, 1]]], "detection_classes": [[1]], "scores": [[0.5]], "count": [1]}
    assert answers("1 person\n2 cat", **outputs) == [("person", 0.5)]
