"""Today's version of each stage that derives something, and what an older version made."""

import msgspec

from graphmem.analysis.extraction import Extractor
from graphmem.analysis.names import keyless
from graphmem.analysis.ontology import GivenOntology, in_force, read_ontology
from graphmem.communities import reports
from graphmem.communities.update import EXTRACTIVE
from graphmem.index import features
from graphmem.index.listing import chunk_ids_made_by
from graphmem.index.snapshot import Maker, Snapshot
from graphmem.ingest import chunking
from graphmem.models.suite import Models
from graphmem.rows import Ontology, Recipe
from graphmem.settings import Settings
from graphmem.spaces import Space
from graphmem.text.ids import make_id

EXTRACTION_PROMPT = 3  # raise it when stored replies are worth asking for again


def free_recipe(models: Models) -> Recipe:
    """Of the stages that call no LLM."""
    # Asking the embedder loads it, which the default's pinned version is not worth.
    is_default = models.settings.embedder == Settings.model_fields["embedder"].default
    vectors = "" if is_default else models.embedder.version
    return Recipe(str(chunking.VERSION), str(keyless.VERSION), features.VERSION, vectors)


def llm_versions(models: Models, ontology: Ontology | None = None) -> dict[str, str]:
    """Of "extraction" and "summaries", for each that has a model."""
    settings, versions = models.settings, {}
    if chat := models.chats.get("extraction"):
        wanted = [in_force(ontology or Ontology(), settings), settings.instructions]
        asked = msgspec.json.encode(wanted, order="sorted").decode()
        versions["extraction"] = f"{EXTRACTION_PROMPT} {chat.model} {make_id(asked)}"
    if chat := models.chats.get("summary"):
        versions["summaries"] = reports.version(chat)
    return versions


def ontology_of(space: Space) -> Ontology:
    return head.ontology if (head := space.stored_head()) else Ontology()


def set_ontology(space: Space, given: GivenOntology | None) -> Ontology:
    """What the LLM read under the last one is stale from now on."""
    ontology = read_ontology(given if given is not None else {})
    if chat := space.models.chats.get("extraction"):
        Extractor(chat, space.settings, ontology)  # which refuses one that fills the window
    with space.writing(create=True) as edit:
        edit.head.ontology = ontology
    return ontology


class Stale:
    """The ids of what each stage has to redo. Without an LLM, what one made is never stale."""

    def __init__(self, snapshot: Snapshot, models: Models) -> None:
        self._snapshot, self._embedder = snapshot, models.settings.embedder
        self._recipe, self._llm = free_recipe(models), llm_versions(models, snapshot.head.ontology)

    def counts(self) -> dict[str, int]:
        """By stage, in chunks; summaries in communities. A stage that is current is left out."""
        found = {stage: self.chunks(stage) for stage in ("chunking", "names", "terms", "vectors")}
        found["extraction"] = self.extractions()
        found["summaries"] = self.summaries(by_llm=True) + self.summaries(by_llm=False)
        return {stage: len(ids) for stage, ids in found.items() if ids}

    def chunks(self, *stages: str) -> list[str]:
        def is_stale(maker: Maker) -> bool:
            if "vectors" in stages and maker.embedder != self._embedder:
                return True
            return any(getattr(maker.recipe, s) != getattr(self._recipe, s) for s in stages)

        return chunk_ids_made_by(self._snapshot, is_stale)

    def extractions(self) -> list[str]:
        return chunk_ids_made_by(
            self._snapshot,
            lambda maker: self._differs("extraction", maker.recipe.extraction),
            extracted=True,
        )

    def summaries(self, by_llm: bool) -> list[str]:
        def is_stale(version: str) -> bool:
            return self._differs("summaries", version) if by_llm else (version or "1") != EXTRACTIVE

        return self._snapshot.hierarchy.summarised_ids(
            lambda is_by_llm, version: is_by_llm == by_llm and is_stale(version)
        )

    def _differs(self, stage: str, version: str) -> bool:
        """Store format 1 noted no version. Its prompts were the first, so its replies are stale."""
        return version != self._llm.get(stage, version)
