<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="noticing-904">
 <MEMBERS>
  <MEMBER name="see" grouping="" wn="" features=""/>
  <MEMBER name="notice" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Experiencer"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Stimulus"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Experiencer"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Stimulus"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V that S" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Experiencer"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Stimulus"><SYNRESTRS><SYNRESTR Value="+" type="that_comp"/></SYNRESTRS></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
