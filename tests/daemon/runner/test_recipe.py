from tests.support.docs import example
from tests.support.jobs import mate
from tests.support.stand_in import create


def test_the_recipe_that_starts_a_job(project):
    project.team(mate("writer", create("made.txt", "hello")))
    project.ohctl("harness", "activate", "--yes")
    script = example("docs/recipes.md", "Start a job")

    done = project.sandbox.run("python", "-c", script, "Make a file", cwd=project.root)

    assert (done.stdout, project.read("made.txt")) == ("succeeded made.txt\n", "hello\n")
