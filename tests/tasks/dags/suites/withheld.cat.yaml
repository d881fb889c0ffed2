# The table `private` and the file planted.csv hold a word that no test here may show.
Data sources:
  - {Name: planted, Provider: Csv@2, Connection string: planted.csv}

Defaults: {Data source: postgres, Expectation: sets match, Maximum errors logged: 0}

Tests:
  - {Name: in a row, Expectation: set is empty, Query: table private}
  - {Name: in an error, Expectation: set is empty, Query: "select word::int from private"}
  - {Name: in a file's error, Expectation: set is empty, Data source: planted, Query: "select word::int from planted"}
  - Name: in a column's name
    Data source: planted
    Query: select * from (pivot planted on word)
    Second query: select 1, 2, 3
  - Name: in a masked key
    Query: select word, 1 as n from private, generate_series(1, 2)
    Second query: select word, 2 as n from private
    Key: word
    Mask columns: word
    Maximum errors logged: 5
    Differences path: "%WITHHELD_OUTPUTS%/differences.csv"

Output:
  - "%WITHHELD_OUTPUTS%/all.json, %WITHHELD_OUTPUTS%/all.yaml, %WITHHELD_OUTPUTS%/all.xml"
  - "%WITHHELD_OUTPUTS%/all.trx, %WITHHELD_OUTPUTS%/all.xlsx, %WITHHELD_OUTPUTS%/all.html"
  - "%WITHHELD_OUTPUTS%/all.json/cannot-be-written.json"
  - {Database: postgres, Table: withheld_results}
