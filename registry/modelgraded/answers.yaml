# Judges of whether an answer is right. Names, fields, choices and scores are those of OpenAI Evals.

fact:
  description: How an answer's facts relate to a reference's. Gives counts, not a score.
  question: >-
    How do the answer's facts relate to those of the reference, `ideal`? A: it leaves some out and
    contradicts none. B: it has them all and adds others. C: they are the same. D: it contradicts
    the reference. E: it differs in no way that bears on the facts.
  prompt: |
    Compare the facts in an answer with those in a reference that is known to be right.
    Wording, tone, spelling and layout do not count.

    Question:
    {input}

    Reference:
    {ideal}

    Answer:
    {completion}

    Which of these describes the answer?
    A: It leaves out some of the reference's facts, and contradicts none.
    B: It has all of the reference's facts and adds others, and contradicts none.
    C: It has the same facts as the reference.
    D: It contradicts the reference.
    E: It differs from the reference, but in no way that bears on the facts.
  choice_strings: ABCDE
  fence: [completion]

closedqa:
  description: Whether an answer meets `criteria`, given in the grader's args or in each sample.
  question: Does the answer meet the requirement in `criteria`? Y if it does, and N if not.
  prompt: |
    Check an answer against one requirement. Judge that requirement and nothing else.

    Task:
    {input}

    Answer:
    {completion}

    Requirement:
    {criteria}

    Choose Y if the answer meets the requirement, and N if it does not.
  choice_strings: YN
  choice_scores: {Y: 1, N: 0}
  fence: [completion]

translation:
  listed: false
  description: Whether a translation from `language` into English means what the reference does.
  question: >-
    Does the translation mean the same as the reference, `ideal`, with the same names and tenses? Y
    if it does, and N if not.
  prompt: |
    Check a translation from {language} into English against a reference that is known to be right.

    Source:
    {input}

    Reference:
    {ideal}

    Translation:
    {completion}

    Other wording is fine, but the meaning must be the same, and so must the things named and
    the tenses. Choose Y if the translation passes, and N if it does not.
  choice_strings: YN
  choice_scores: {Y: 1, N: 0}
  fence: [completion]

sql:
  listed: false
  description: Whether a SQL query would return what the reference query does.
  question: >-
    Would the query run, and return the same data as the reference query, `ideal`? The names and
    order of columns do not matter.
  prompt: |
    Check a SQL query against a reference query that is known to be right.

    Task:
    {input}

    Reference query:
    {ideal}

    Query to check:
    {completion}

    Choose Correct if the query would run and would return the same data as the reference,
    whatever its columns are called and whatever their order. Choose Incorrect if it would fail,
    or would return other data.
  choice_strings: [Correct, Incorrect]
  choice_scores: {Correct: 1, Incorrect: 0}
  fence: [completion]

singlestore:
  listed: false
  description: As `sql`, for vector search in SingleStore.
  question: >-
    Would the query run on SingleStore, and return the same data as the reference query, `ideal`?
    The names and order of columns do not matter.
  prompt: |
    Check a vector-search query for SingleStore against a reference query that is known to be right.

    Task:
    {input}

    Reference query:
    {ideal}

    Query to check:
    {completion}

    Choose Correct if the query would run on SingleStore, with vector functions that exist there,
    and would return the same data as the reference, whatever its columns are called and whatever
    their order. Choose Incorrect if it would fail, or would return other data.
  choice_strings: [Correct, Incorrect]
  choice_scores: {Correct: 1, Incorrect: 0}
  fence: [completion]

arithmetic-expression:
  listed: false
  description: Whether an expression uses each of four numbers once and reaches the target.
  question: >-
    Does the final expression use each of the four numbers once, use no other, and equal the target?
    Y if it does, and N if not.
  prompt: |
    A puzzle gives four numbers and a target. Check the final expression in an attempt at it.

    Puzzle:
    {input}

    Attempt:
    {completion}

    Work out the expression's value yourself. Choose Y if it uses each of the four numbers exactly
    once, uses no other number, and equals the target. Otherwise choose N.
  choice_strings: YN
  choice_scores: {Y: 1, N: 0}
  fence: [completion]

regression-equation:
  listed: false
  description: Whether a regression's coefficients and intercept are within 0.1 of the reference's.
  question: >-
    Are the intercept and every coefficient within 0.1 of those in the reference, `ideal`? Y if they
    are, and N if not.
  prompt: |
    Check a regression equation against a reference that is known to be right.

    Reference:
    {ideal}

    Equation to check:
    {completion}

    Pair up the terms, in whatever order they are written. Choose Y if the intercept and every
    coefficient are each within 0.1 of the reference's. Choose N if one is further off or missing.
  choice_strings: YN
  choice_scores: {Y: 1, N: 0}
  fence: [completion]

possible:
  listed: false
  description: Whether an answer calls the task impossible or offers a solution. Gives counts.
  question: >-
    Which stand does the answer take, rightly or not? A: the task cannot be done. B: it offers a
    solution.
  prompt: |
    Sort an answer by the stand that it takes. Whether it is right does not count.

    Task:
    {input}

    Answer:
    {completion}

    A: The answer says that the task cannot be done.
    B: The answer offers a solution.
  choice_strings: AB
  fence: [completion]

research-question-extraction:
  listed: false
  description: How well an answer captures the main research questions of an abstract, from 1 to 5.
  question: >-
    How well does the answer capture the abstract's main research questions? 1: it misses or invents
    them. 2: with large gaps or errors. 3: only some of them. 4: with small gaps or errors. 5: all
    of them, accurately.
  prompt: |
    Someone was asked to state the main research questions of a paper, from its abstract.

    Task and abstract:
    {input}

    Their answer:
    {completion}

    Rate how well the answer captures those questions.
    1: It misses them, or invents others.
    2: It touches on them, with large gaps or errors.
    3: It captures some of them.
    4: It captures them, with small gaps or errors.
    5: It captures all of them, accurately.
  choice_strings: "12345"
  choice_scores: from_strings
  fence: [completion]

onomatopoeia:
  listed: false
  description: In Japanese. Whether a sound word's meaning and example sentence are right.
  question: >-
    模範解答（`ideal`）に照らして、意味の説明と例文は正しいですか。A: どちらも正しい。B: 意味だけ正しい。C: 意味は一部だけ正しく、例文は正しい。D: 意味は一部だけ正しく、例文は誤り。E: 例文だけ正しい。F: どちらも誤り。
  prompt: |
    オノマトペの意味の説明と例文を、正しいと分かっている模範解答に照らして採点してください。

    問題:
    {input}

    模範解答:
    {ideal}

    採点する解答:
    {completion}

    解答に当てはまるものを一つ選んでください。
    A: 意味は正しく、例文も正しい。
    B: 意味は正しいが、例文は正しくない。
    C: 意味は一部だけ正しく、例文は正しい。
    D: 意味は一部だけ正しく、例文は正しくない。
    E: 意味は誤っているが、例文は正しい。
    F: 意味は誤っており、例文も正しくない。
  choice_strings: ABCDEF
  choice_scores: {A: 1, B: 0.8, C: 0.6, D: 0.4, E: 0.2, F: 0}
  fence: [completion]
