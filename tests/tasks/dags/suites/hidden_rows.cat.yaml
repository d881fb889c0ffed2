Queries: [{Name: words, Data source: postgres, Query: table private}]
Tests:
  - {Name: "row %WORD%", Metadata: words, Data source: postgres, Query: "select '%WORD%' as word", Expectation: set is empty}
