right:
  prompt: "right? {input} <{completion}>"
  instruction: ""
  eval_type: classify
  choice_strings: ["Yes", "No"]
  choice_scores: {"Yes": 1, "No": 0}
stars:
  prompt: "stars? {input} <{completion}>"
  instruction: ""
  eval_type: classify
  choice_strings: "12345"
  choice_scores: from_strings
criteria:
  prompt: "{criterion}? {input} <{completion}>"
  instruction: ""
  eval_type: classify
  choice_strings: ["Yes", "No"]
  choice_scores: {"Yes": 1, "No": 0}
  rubric:
    - {criterion: exact, points: 3, tags: [value]}
    - {criterion: plain, points: 1, tags: [style]}
better:
  prompt: "better? {input} <{completion}> <{completion2}>"
  instruction: ""
  eval_type: classify
  choice_strings: [A, Tie, B]
  choice_scores: {A: 1, Tie: 0.5, B: 0}
  swap: {fields: [completion, completion2], choices: {A: B, B: A}}
