create index statements_by_question on statements (tenant, channel, question_id) where question_id is not null;
