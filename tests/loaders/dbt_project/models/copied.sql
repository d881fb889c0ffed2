select * from {{ source('raw', 'copied') }}
